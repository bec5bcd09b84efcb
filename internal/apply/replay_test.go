package apply

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

func TestReplayKeepsTimersAndRepliesAcrossASplitThatWasNeverStored(t *testing.T) {
	r := newRig(t, false)
	r.do("cancelled", tickIn(time.Second))
	r.restart()

	var tail []raft.Entry
	add := func(entry raft.Entry) {
		entry.Index += base.Index(len(tail))
		tail = append(tail, entry)
	}
	right := r.command("right", tickIn(2*time.Second), action{Do: "get", Name: "ticks"})
	add(r.entry(raft.EntryCommands, r.section("do", right.seq, right,
		r.command("left", tickIn(time.Second)), r.command("cancelled", action{Do: "cancel", Name: "tick"}))))
	split := r.entry(raft.EntryStructural)
	var err error
	split.Data, err = (&pb.Structural{Change: &pb.Structural_Split{Split: &pb.Split{Epoch: 1, At: []byte("m"), Right: 3}}}).MarshalVT()
	must(t, err)
	add(split)
	r.now = r.now.Add(time.Second)
	add(r.entry(raft.EntryCommands))

	replayed, err := r.Replay(r.db, tail, nil)
	must(t, err)
	heir := replayed.Refound(base.Descriptor{Group: 2, Space: r.meta.Space, Span: replayed.Reach}, r.now, base.FirstVersion)
	r.write(heir)
	records, err := r.db.Records(2)
	must(t, err)
	r.Shard = New(heir.Meta, r.machine)
	must(t, r.Load(records))

	r.wantTicks("left", 1)
	r.pass(time.Second)
	for key, count := range map[string]int{"left": 1, "right": 1, "cancelled": 0} {
		r.wantTicks(key, count)
	}
	r.want(r.send(right.seq, right)[0], wire.OK, `"",false`)
}
