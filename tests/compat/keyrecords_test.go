package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// A build that looked for a kind of record under another prefix or name would find none, and a lost mark shows in no
// answer. So these tests list what this build makes of the stored records.

// recordsAcrossKeys is what the data directory and the backup both hold.
func recordsAcrossKeys() []string {
	return []string{
		`locked: intent`,
		`locked: intent`,
		`receiver: failed message insert to there/receiver`,
		`receiver: mark for "sender"`,
		`sender: delayed message insert to there/receiver`,
		`sender: own mark for "receiver"`,
		`sender: timer`,
		`sender: waiting message insert to there/receiver`,
		`sender: waiting message insert to there/receiver`,
	}
}

func TestDataDirectoryHasEveryKindOfRecordAcrossKeys(t *testing.T) {
	eachAcross(t, func(t *testing.T, set set) {
		var got []string
		withDisk(t, set.copy(t, "data"), func(d *disk.Disk, replicas []disk.Replica) {
			for _, space := range []string{"here", "there"} {
				_, shard := holder(t, replicas, space, "")
				for _, kind := range wire.KeyRecordKinds {
					check(t, d.State.KeyRecords(kind, shard.Space.ID, shard.Span, func(r statedb.KeyRecord) bool {
						got = append(got, string(r.Position)+": "+describeRecord(t, kind, r.Name, r.Value))
						return true
					}))
				}
			}
		})
		wantRecords(t, got, `home: pending lock with home "home"`, `home: pending transaction`, `locked: pending lock with home "home"`)
	})
}

func TestBackupHasEveryKindOfRecordAcrossKeys(t *testing.T) {
	eachAcross(t, func(t *testing.T, set set) {
		var got []string
		_, shards := backup.Plan(must(backup.ReadManifest(set.path("backup")))(t).GetSpaces())
		for _, shard := range shards {
			check(t, shard.Read(set.path("backup"), func(batch *sharddpb.Batch, _ int) error {
				for kind, r := range wire.KeyRecordsOf(batch) {
					got = append(got, string(r.GetKey())+": "+describeRecord(t, kind, string(r.GetName()), r.GetValue()))
				}
				return nil
			}))
		}
		wantRecords(t, got, `home: aborted lock with home ""`, `locked: aborted lock with home ""`)
	})
}

func wantRecords(t *testing.T, got []string, besides ...string) {
	t.Helper()
	want := append(recordsAcrossKeys(), besides...)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("a format has changed: see docs/formats.md\nthe records are\n%s\nand should be\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// describeRecord decodes a record, and leaves out the numbers that differ each time that the fixtures are written.
func describeRecord(t *testing.T, kind *wire.KeyRecordKind, name string, value []byte) string {
	decisions := map[pb.Decision]string{wire.Pending: "pending", wire.Committed: "committed", wire.Aborted: "aborted"}
	_, waits := wire.WaitingNumber(name)
	_, failed := wire.FailedNumber(name)
	_, isTransaction := wire.TransactionOf(name)
	switch {
	case kind == wire.DelayedMessage:
		return "delayed " + describeMessage(t, value)
	case kind == wire.OutboxRecord && waits:
		return "waiting " + describeMessage(t, value)
	case kind == wire.OutboxRecord && failed:
		return "failed " + describeMessage(t, value)
	case kind == wire.OutboxRecord:
		return "own " + describeMark(t, name, value)
	case kind == wire.MessageMark:
		return describeMark(t, name, value)
	case kind == wire.LockRecord && name == wire.LockName:
		lock, _, err := wire.DecodeLock(value)
		check(t, err)
		return fmt.Sprintf("%s lock with home %q", decisions[lock.Decision], lock.Home.Key)
	case kind == wire.LockRecord && wire.IsIntent(name):
		return "intent"
	case kind == wire.LockRecord && isTransaction:
		var record pb.TransactionRecord
		check(t, record.UnmarshalVT(value))
		return decisions[record.GetDecision()] + " transaction"
	default:
		return kind.Noun
	}
}

func describeMessage(t *testing.T, value []byte) string {
	var m pb.Message
	check(t, m.UnmarshalVT(value))
	return fmt.Sprintf("message %s to %s/%s", m.GetOperation(), m.GetToSpace(), m.GetTo().GetKey())
}

func describeMark(t *testing.T, name string, value []byte) string {
	var mark pb.Mark
	check(t, mark.UnmarshalVT(value))
	peer, ok := wire.PairOf(name)
	if !ok || mark.GetThrough() == 0 {
		t.Errorf("the record %q is no mark of a message: %v", name, &mark)
	}
	return fmt.Sprintf("mark for %q", peer.Key)
}
