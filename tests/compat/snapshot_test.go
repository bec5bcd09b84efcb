package compat

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

func TestSnapshotIsSentAsItWas(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) { set.wantText(t, "snapshot.txt", sentSnapshot(t, set)) })
}

func TestSnapshotInstallsAllThatItHolds(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		offer, chunks := storedSnapshot(t, set)
		shard := wire.DescriptorOf(offer.GetState().GetShard())
		withDisk(t, t.TempDir(), func(d *disk.Disk, _ []disk.Replica) {
			stage := must(d.NewStage(offer.GetState()))(t)
			for _, chunk := range chunks {
				check(t, stage.Add(chunk))
			}
			check(t, errors.Join(stage.Finish(), stage.Install(shard.Span)))
			if got, want := streamOf(t, d, shard.Group), sentSnapshot(t, set); got != want {
				t.Errorf("the installed shard is\n%s\nand the one that it was taken from is\n%s", got, want)
			}
		})
	})
}

// sentSnapshot returns the stream of the shard that has been split and merged, which has every kind of record.
func sentSnapshot(t *testing.T, set set) (text string) {
	withDisk(t, set.copy(t, "data"), func(d *disk.Disk, replicas []disk.Replica) {
		r, _ := holder(t, replicas, "ordered", "h")
		text = streamOf(t, d, r.Group)
	})
	return text
}

// streamOf returns a line of hex for the offer, and one for each chunk. Those are small enough to cut records.
func streamOf(t *testing.T, d *disk.Disk, group base.GroupID) string {
	env := &snapshot.Env{State: d.State, ChunkBytes: 64, StorageFault: func(err error) { t.Error(err) }}
	to := wire.MemberOf(must(d.State.States())(t)[group].GetShard().GetConfig().GetVoters()[0])
	transfer := snapshot.Transfer{Group: group, From: base.Member{Node: peerID, Replica: 2}, To: to, Term: 9}
	sender := must(snapshot.NewSender(env, transfer, 7))(t)
	defer sender.Close()
	text := fmt.Sprintf("%x\n", must(sender.Offer().MarshalVT())(t))
	for {
		chunk, err := sender.Next()
		if errors.Is(err, io.EOF) {
			return text
		}
		text += fmt.Sprintf("%x\n", must(chunk, err)(t))
	}
}

func storedSnapshot(t *testing.T, set set) (offer *pb.SnapshotOffer, chunks [][]byte) {
	for line := range strings.FieldsSeq(set.text(t, "snapshot.txt")) {
		chunks = append(chunks, must(hex.DecodeString(line))(t))
	}
	offer = new(pb.SnapshotOffer)
	check(t, offer.UnmarshalVT(chunks[0]))
	return offer, chunks[1:]
}
