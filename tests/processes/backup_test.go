package processes

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestBackupUnderLoadAndSplitsRestoresOnAFreshCluster(t *testing.T) {
	if testing.Short() {
		t.Skip("runs two clusters")
	}
	old := newRig(t, 3, noElections)
	space := old.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv", SplitAt: [][]byte{[]byte(accountName(4))}})
	store, want := kv.NewStore(space), map[string]kv.Entry{}
	// The large values take several batches, and the largest is more than a full one.
	for i, size := range []int{0, 1, 700 << 10, 700 << 10, 3 << 20, 100, 100} {
		entry := kv.Entry{Key: fmt.Sprint("still-", i), Value: bytes.Repeat([]byte{byte(i)}, size)}
		var err error
		entry.Revision, err = store.Put(old.ctx, entry.Key, entry.Value)
		old.must(err)
		want[entry.Key] = entry
	}
	_, err := store.Incr(old.ctx, "once", 1, machine.IdempotencyKey("first"))
	old.must(err)
	d := old.startDepositors(space, kvTeller, 10*shortRest)
	var before [accounts]int64
	for i := range before {
		before[i] = d.accounts[i].acknowledged()
	}

	// The second shard is split three times while the backup is read, which still has the shards of its own moment.
	dir, splits := t.TempDir(), []string{accountName(8), accountName(16), "still-3"}
	manifest, err := old.admin.Backup(old.ctx, dir, client.BackupOptions{Progress: func(client.Progress) {
		if len(splits) > 0 {
			old.finish(old.admin.Split(old.ctx, &sharddpb.SplitRequest{Shard: old.shard("kv", splits[0]).GetId(), At: []byte(splits[0])}))
			splits = splits[1:]
		}
	}})
	old.must(err)
	d.audit("kv")
	if parts := manifest.GetSpaces()[0].GetParts(); len(splits) > 0 || len(parts) != 2 {
		t.Errorf("the backup should have met every split and have two parts, but it missed %q and has %v", splits, parts)
	}
	old.KillAll()

	fresh := newRig(t, 2, noElections)
	_, err = fresh.admin.Restore(fresh.ctx, dir, client.RestoreOptions{})
	fresh.must(err)
	space, got := fresh.Client.Space("kv"), 0
	for entry, err := range kv.Scan(fresh.ctx, space, machine.Keys{}) {
		fresh.must(err)
		if w, still := want[entry.Key]; still && (entry.Revision != w.Revision || !bytes.Equal(entry.Value, w.Value)) {
			t.Errorf("key %q came back with another value or revision", entry.Key)
		}
		got++
	}
	if all := len(want) + accounts + 1; got != all {
		t.Errorf("%d keys of %d came back", got, all)
	}
	store = kv.NewStore(space)
	for i := range accounts {
		balance, err := store.Incr(fresh.ctx, accountName(i), 0)
		fresh.must(err)
		if after := d.accounts[i].acknowledged(); balance < before[i] || balance > after {
			t.Errorf("%s came back with %d, and went from %d to %d during the backup", accountName(i), balance, before[i], after)
		}
	}
	if sum, err := store.Incr(fresh.ctx, "once", 1, machine.IdempotencyKey("first")); sum != 1 || err != nil {
		t.Errorf("a repeat under an idempotency key gave %d, %v", sum, err)
	}
	if revision, err := store.Put(fresh.ctx, "still-6", nil); revision <= want["still-6"].Revision || err != nil {
		t.Errorf("revision %d followed %d: %v", revision, want["still-6"].Revision, err)
	}
}

func TestRestoredTimerFires(t *testing.T) {
	if testing.Short() {
		t.Skip("runs a cluster")
	}
	r := newRig(t, 1, noElections)
	store := kv.NewStore(r.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"}))
	var dir string
	// The key must outlive the backup, however slow the machine is.
	for ttl, saved := 250*time.Millisecond, uint64(0); saved == 0; ttl *= 2 {
		_, err := store.PutTTL(r.ctx, "brief", nil, ttl)
		r.must(err)
		dir = t.TempDir()
		manifest, err := r.admin.Backup(r.ctx, dir, client.BackupOptions{})
		r.must(err)
		saved = manifest.GetSpaces()[0].GetParts()[0].GetKeys()
	}
	_, err := r.admin.Restore(r.ctx, dir, client.RestoreOptions{Space: "kv", As: "copy"})
	r.must(err)
	r.await("the restored key to expire", func() error {
		manifest, err := r.admin.Backup(r.ctx, t.TempDir(), client.BackupOptions{Space: "copy"})
		if err == nil && manifest.GetSpaces()[0].GetParts()[0].GetKeys() > 0 {
			err = errors.New("it is still stored")
		}
		return err
	})
}
