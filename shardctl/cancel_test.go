package shardctl

import (
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
)

func noOrders(_, _ base.NodeID, note *pb.Note) bool { return note.GetOrder() == nil }

func TestCancelledMoveIsUndone(t *testing.T) {
	c, op := stalledMove(t)
	equal(t, "ID", c.begin(&cancelReq{Id: op.GetId()}).GetId(), op.GetId())
	equal(t, "error", c.wait(op).GetError(), "an operator cancelled it, so shard 2 stays on n1, n2, n3")
	c.checkRecorded()
	equal(t, "ID when asked again", c.begin(&cancelReq{Id: op.GetId()}).GetId(), op.GetId())
}

func TestCancelOfWhatHasNotBeenOrdered(t *testing.T) {
	c := withSpace(t, 3)
	c.intercept = noOrders
	equal(t, "split", c.begin(&cancelReq{Id: c.begin(&splitReq{Shard: first}).GetId()}).GetError(), cancelled)
	equal(t, "transfer", c.begin(&cancelReq{Id: c.begin(&transferReq{Shard: first, To: "n2"}).GetId()}).GetError(), cancelled)
}

func TestCancelIsRefusedOnceAnOrderMayTakeEffect(t *testing.T) {
	c := withNeighbours(t)
	c.intercept = noOrders
	c.refuses(&cancelReq{Id: c.begin(&splitReq{Shard: first, At: []byte("c")}).GetId()}, refusal.Conflict, "told to split")
	c.refuses(&cancelReq{Id: c.begin(&moveReq{Shard: second, Replicas: []string{"n2"}, Confirm: true}).GetId()}, refusal.Conflict, "being handed over")
	c.refuses(&cancelReq{Id: c.begin(&createReq{Name: "t"}).GetId()}, refusal.Conflict, "drop the space")
}

func TestMoveToANodeThatTheShardCannotReachIsUndone(t *testing.T) {
	c, op := stalledMove(t)
	c.groups[first].stuck = []uint64{4}
	contains(t, c.wait(op).GetError(), "n4 did not answer")
}
