package compat

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// across returns the part of a set that has messages and transactions under way. It is a cluster of its own, since those
// go on when a node starts, so its state is not a function of its log.
func (s set) across() set { return set(s.path("across")) }

func postConfig(dir string) node.Config {
	settings := config(dir)
	settings.Machines = []*machine.Machine{postbox}
	return settings
}

// TestWriteFixturesAcrossKeys is not parallel, and must come after TestWriteFixtures, which empties the set.
func TestWriteFixturesAcrossKeys(t *testing.T) {
	if !*write {
		t.Skip("the fixtures are written only with -write")
	}
	across, dir := current.across(), t.TempDir()
	check(t, os.RemoveAll(string(across)))
	s := start(t, postConfig(dir), written)
	s.found()
	for _, space := range []string{"here", "there"} {
		s.finish(s.admin().CreateSpace(s.ctx, &sharddpb.CreateSpaceRequest{Name: space, Machine: postbox.Name()}))
	}
	s.writeMessages()

	// The node dies while the transaction is open, so its outcome is of no interest.
	_ = s.Client().Transact(s.ctx, func(txn machine.Txn) error {
		must(insert.Call(s.ctx, txn.Space("here"), "home", letter{Text: "at home"}))(t)
		must(insert.Call(s.ctx, txn.Space("there"), "locked", letter{Text: "first intent"}))(t)
		must(insert.Call(s.ctx, txn.Space("there"), "locked", letter{Text: "second intent"}))(t)
		must(mail.Call(s.ctx, txn.Space("there"), "locked", letter{Space: "here", Key: "told", Text: "from an intent"}))(t)
		must(s.admin().Backup(s.ctx, across.path("backup"), client.BackupOptions{}))(t)
		for _, shard := range slices.Concat(s.shards("here"), s.shards("there")) {
			must(s.admin().Verify(s.ctx, &sharddpb.VerifyRequest{Shard: shard.GetId()}, nil))(t) // It checkpoints.
		}
		s.kill()
		return errShut
	})
	// Opening the directory moves what the write-ahead files hold into tables.
	withDisk(t, dir, func(*disk.Disk, []disk.Replica) {})
	check(t, os.RemoveAll(filepath.Join(dir, "staging")))
	check(t, os.RemoveAll(filepath.Join(dir, "handlers")))
	check(t, os.CopyFS(across.path("data"), os.DirFS(dir)))
}

// writeMessages leaves one message delivered, one failed, two waiting and one delayed.
func (s *server) writeMessages() {
	send := func(l letter) {
		l.Space, l.Key = "there", "receiver"
		must(mail.Call(s.ctx, s.space("here"), "sender", l))(s.t)
	}
	send(letter{Text: "delivered"})
	send(letter{Text: "failed", Fragile: true})
	s.eventually("a message has failed", func() bool { return len(s.failedMessages()) == 1 })
	send(letter{Text: "waiting", Patient: true})
	send(letter{Text: "behind it"})
	send(letter{Text: "delayed", Delay: time.Hour})
}
