package compat

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// newField is a protobuf field that no message of this build has.
func newField() []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1)
}

func withNewField[M proto.Message](m M) M {
	m.ProtoReflect().SetUnknown(newField())
	return m
}

// tampering changes a data directory as a later build might.
type tampering func(t *testing.T, dir string)

// newerFile gives a small file a later version, and a body that this build cannot read.
func newerFile(name string) tampering {
	return func(t *testing.T, dir string) {
		text := "shardd " + name + " 2\n?\n"
		check(t, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, "%s%08x\n", text, crc32.ChecksumIEEE([]byte(text))), 0o600))
	}
}

func newerPebble(db string) tampering {
	return func(t *testing.T, dir string) {
		check(t, os.WriteFile(filepath.Join(dir, db, "marker.format-version.000099.099"), nil, 0o600))
	}
}

func editKey(name, key string, edit func(value []byte) []byte) tampering {
	return func(t *testing.T, dir string) {
		withDB(t, dir, name, func(db *pebbledb.DB) {
			value, _, err := db.Get(db.Pebble, []byte(key))
			batch := db.Pebble.NewBatch()
			check(t, errors.Join(err, batch.Set([]byte(key), edit(value), nil), db.Commit(batch)))
		})
	}
}

func TestNewerDataDirectoryIsRefusedByNameAndUntouched(t *testing.T) {
	t.Parallel()
	raise := func(owner []byte) []byte { return append([]byte{2, 0, 0, 0}, owner[4:]...) }
	extend := func(message []byte) []byte { return append(message, newField()...) }
	const version = "version 2, and this build reads version 1"
	for _, c := range []struct {
		path, says string
		tamper     tampering
	}{
		{"identity", version, newerFile("identity")},
		{"watermark", version, newerFile("watermark")},
		{"log", version, editKey("log", "\x00owner", raise)},
		{"state", version, editKey("state", "\x00owner", raise)},
		{"log", "Pebble's format 99, and this build reads format 24", newerPebble("log")},
		{"state", "Pebble's format 99, and this build reads format 24", newerPebble("state")},
		{"log", "keys of kind 'a'", editKey("log", "a", extend)},
		{"state", "keys of kind 'f'", editKey("state", "f", extend)},
		{"state", "keys of kind 'x'", editKey("state", "x", extend)},
		{"state", "field 999 of shardd.peer.v1.ShardState", editKey("state", "s\x00\x00\x00\x00\x00\x00\x00\x02", extend)},
		{"state", "field 999 of shardd.peer.v1.Standing", editKey("state", "g", extend)},
	} {
		t.Run(c.path+" "+c.says, func(t *testing.T) {
			dir := current.copy(t, "data")
			c.tamper(t, dir)
			before := files(t, dir)
			n, err := node.Start(t.Context(), config(dir))
			if err == nil {
				n.Close()
			}
			wantError(t, err, filepath.Join("data", c.path)+`" has a newer format`, c.says, "run a newer build")
			if !maps.Equal(files(t, dir), before) {
				t.Error("the directory has changed")
			}
		})
	}
}

func TestNewerEntryParksOnlyItsReplicaAndStaysInTheLog(t *testing.T) {
	t.Parallel()
	structural := func(change *pb.Structural) raft.Entry {
		return raft.Entry{Kind: raft.EntryStructural, Data: must(change.MarshalVT())(t)}
	}
	cases := []struct {
		space, key, says string
		entry            raft.Entry
	}{
		{"ordered", "a", "format version 3, and this build reads version 2", raft.Entry{Kind: raft.EntryCommands, Data: []byte{3}}},
		{"ordered", "h", "field 999 of shardd.peer.v1.Structural", structural(withNewField(new(pb.Structural)))},
		{"ordered", "z", "value 99 of shardd.peer.v1.MergeStep.Step", structural(&pb.Structural{Change: &pb.Structural_Merge{Merge: &pb.MergeStep{Step: 99}}})},
		{"kv", "", "field 999 of shardd.peer.v1.Split", structural(&pb.Structural{Change: &pb.Structural_Split{
			Split: withNewField(&pb.Split{Epoch: 1, At: []byte("m"), Right: 99}),
		}})},
	}
	dir, groups := current.copy(t, "data"), make([]base.GroupID, len(cases))
	withDisk(t, dir, func(d *disk.Disk, replicas []disk.Replica) {
		for i := range cases {
			c := &cases[i]
			r, _ := holder(t, replicas, c.space, c.key)
			groups[i], c.entry.EntryID = r.Group, r.Log.Tail[len(r.Log.Tail)-1].EntryID
			c.entry.Index++
			check(t, d.Log.Commit([]logdb.Write{{Group: r.Group, Write: raft.Write{Entries: []raft.Entry{c.entry}}}}))
		}
	})

	s := start(t, config(dir), soon)
	for i, c := range cases {
		s.eventually("a replica parks because of "+c.says, func() bool {
			replicas, _ := s.admin().Replicas(s.ctx, uint64(groups[i]))
			return len(replicas) == 1 && strings.Contains(replicas[0].GetProblem(), c.says)
		})
	}
	if got := s.items("hashed"); !reflect.DeepEqual(got, atCrash().Hashed) {
		t.Errorf("another space holds %+v", got)
	}
	s.kill()

	withDisk(t, dir, func(_ *disk.Disk, replicas []disk.Replica) {
		for _, c := range cases {
			if r, _ := holder(t, replicas, c.space, c.key); !slices.ContainsFunc(r.Log.Tail, func(e raft.Entry) bool { return reflect.DeepEqual(e, c.entry) }) {
				t.Errorf("the entry with %s was applied, or is gone", c.says)
			}
		}
	})
}

func TestNewerSnapshotIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := start(t, config(current.copy(t, "data")), soon)
	for says, tamper := range map[string]func(*pb.SnapshotOffer){
		"format version 2, and node n1 reads version 1": func(offer *pb.SnapshotOffer) { offer.FormatVersion = 2 },
		"field 999 of shardd.v1.Member": func(offer *pb.SnapshotOffer) {
			withNewField(offer.GetState().GetShard().GetConfig().GetVoters()[0])
		},
	} {
		offer, _ := storedSnapshot(t, current)
		tamper(offer)
		stream := must(pb.NewPeerClient(s.dial()).Snapshot(s.asPeer("1")))(t)
		check(t, stream.Send(&pb.SnapshotPart{Part: &pb.SnapshotPart_Offer{Offer: offer}}))
		_, err := stream.Recv()
		wantError(t, err, says)
	}
	s.wantContents(atCrash())
}

func TestNewerBackupIsRefusedByNameAndUntouched(t *testing.T) {
	t.Parallel()
	dir := current.copy(t, "backup")
	manifest := `{"format": 3,` + strings.SplitN(current.text(t, "backup/manifest.json"), ",", 2)[1]
	check(t, os.WriteFile(filepath.Join(dir, "manifest.json"), []byte(manifest), 0o600))
	before := files(t, dir)

	s := start(t, config(t.TempDir()), soon)
	s.found()
	_, err := s.admin().Restore(s.ctx, dir, client.RestoreOptions{})
	wantError(t, err, "manifest.json has backup format version 3, and this build reads up to version 2")
	if made := must(s.admin().Spaces(s.ctx))(t); len(made) > 0 || !maps.Equal(files(t, dir), before) {
		t.Errorf("the backup has changed, or spaces were made: %v", made)
	}
}

func TestBackupTakesNothingThatItWouldLose(t *testing.T) {
	t.Parallel()
	key := &sharddpb.Batch_Key{Revision: 1, Fields: []*sharddpb.Batch_Field{{}, withNewField(new(sharddpb.Batch_Field))}}
	err := wire.CheckBatch(&sharddpb.Batch{Keys: []*sharddpb.Batch_Key{key}}, base.Space{}, &sharddpb.Extent{Revision: 1})
	wantError(t, err, "newer format", "field 999 of shardd.v1.Batch.Field")

	space := &sharddpb.SavedSpace{Blueprint: withNewField(new(sharddpb.Blueprint))}
	err = must(backup.Create(t.TempDir()))(t).Finish(&sharddpb.Manifest{Spaces: []*sharddpb.SavedSpace{space}})
	wantError(t, err, "newer format", "field 999 of shardd.v1.Blueprint")
}

func TestNewerProtocolIsRefusedByName(t *testing.T) {
	t.Parallel()
	t.Run("by a node that is called", func(t *testing.T) {
		s := start(t, config(current.copy(t, "data")), soon)
		_, err := must(pb.NewPeerClient(s.dial()).Frames(s.asPeer("2")))(t).Recv()
		wantError(t, err, `node n1 speaks protocol version 1, not "2"`)
		// This is how a later build learns what to speak instead.
		if got := s.hello(withNewField(new(sharddpb.HelloRequest))).GetProtocolVersion(); got != 1 {
			t.Errorf("a later build's hello is answered with version %d", got)
		}
	})
	t.Run("by a node that would join", func(t *testing.T) {
		s := start(t, config(t.TempDir(), startPeer(t, 2, base.ClusterID{1}).address()), soon)
		s.eventually("the node says why it does not join", func() bool {
			return strings.Contains(s.log.String(), "it speaks protocol version 2, and this build speaks version 1")
		})
		if cluster := s.hello(new(sharddpb.HelloRequest)).GetCluster(); len(cluster) > 0 {
			t.Errorf("the node has joined cluster %x", cluster)
		}
	})
	t.Run("by a client", func(t *testing.T) {
		p := startPeer(t, 2, base.ClusterID{1})
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		// A client keeps trying, so by its second hello it has judged the first.
		go func() {
			defer cancel()
			for range 2 {
				select {
				case <-p.greeted:
				case <-ctx.Done():
				}
			}
		}()
		_, err := client.Dial(ctx, client.Config{Endpoints: []string{p.address()}})
		wantError(t, err, "speaks protocol version 2, and this client version 1")
	})
}
