package processes

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestReplicaBehindTheTruncatedLogCatchesUpBySnapshot(t *testing.T) {
	if testing.Short() {
		t.Skip("writes more log than a node keeps for a dead follower")
	}
	r := newRig(t, 3, time.Second)
	store := kv.NewStore(r.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"}))
	want := map[string][]byte{}
	put := func(key string, size int) {
		want[key] = make([]byte, size)
		rand.Read(want[key])
		_, err := store.Put(r.ctx, key, want[key])
		r.must(err)
	}
	shard := r.shard("kv", "k")
	laggard := r.bystander(shard)
	// holds asks the laggard alone, for what it has itself.
	holds := func() error {
		alone, err := client.Dial(r.ctx, client.Config{Endpoints: []string{laggard.Address}, Node: laggard.Name})
		if err != nil {
			return err
		}
		defer alone.Close()
		found := 0
		for entry, err := range kv.Scan(r.ctx, alone.Space("kv"), machine.Keys{}, machine.Read(machine.Stale)) {
			if err != nil {
				return err
			}
			if found++; !bytes.Equal(entry.Value, want[entry.Key]) {
				return fmt.Errorf("its value for %q is out of date", entry.Key)
			}
		}
		if found != len(want) {
			return fmt.Errorf("it has %d keys of %d", found, len(want))
		}
		return nil
	}
	put("kept", 10)
	put("deleted", 10)
	r.await("the follower to have the first keys", holds)

	laggard.Kill()
	r.must(store.Delete(r.ctx, "deleted"))
	delete(want, "deleted")
	put("missed", 10)
	var missed uint64
	for _, replica := range r.replicas(shard.GetId()) {
		missed = max(missed, replica.GetLast())
	}
	// Once no log has the entries that it missed, nothing but a snapshot can tell it of them.
	r.await("the other replicas to truncate their logs", func() error {
		for i := range 8 {
			put(fmt.Sprint("large-", i), 1<<20)
		}
		for name, replica := range r.replicas(shard.GetId()) {
			if name != laggard.Name && replica.GetFirst() <= missed {
				return fmt.Errorf("%v still has entry %d", replica, missed)
			}
		}
		return nil
	})

	r.must(r.Restore(r.ctx))
	r.await("the follower to catch up", holds)
	r.await("the follower to show where its log starts", func() error {
		// A node that is slow to answer shows no log.
		if replica := r.replicas(shard.GetId())[laggard.Name]; replica.GetFirst() == 0 {
			return fmt.Errorf("it is %v", replica)
		} else if replica.GetFirst() <= missed {
			t.Errorf("the log of %v should start after entry %d", replica, missed)
		}
		return nil
	})

	// What it installed lasts, and it counts toward a majority again.
	laggard.Kill()
	r.must(r.Restore(r.ctx))
	r.Node(shard.GetLeader()).Kill()
	put("after", 10)
	r.await("the follower to have all keys after a restart", holds)
}
