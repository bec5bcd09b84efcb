package shardctl

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/words"
)

// DropSpace drops a space, once its transactions have finished (seal.go). The operation is done when that is recorded:
// each node deletes its replicas when its copy of the layout shows the drop, however much later that is. The name is held
// until enough of them have. A request with Force only frees a name that is held.
func (c *Controller) DropSpace(req *sharddpb.DropSpaceRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planDropSpace, req)})
}

func planDropSpace(e *env, d *layout.Draft, req *sharddpb.DropSpaceRequest) (layout.Operation, *refusal.Error) {
	if req.GetForce() {
		return planRelease(e.Layout, d, req.GetName())
	}
	return planDrop(e, d, req.GetName())
}

// planRelease frees a held name. It never drops a space, since the request may come late or twice, when
// the name has already gone to a new one.
func planRelease(l *layout.Layout, d *layout.Draft, name string) (layout.Operation, *refusal.Error) {
	holders := l.ClosingNamed(name)
	switch {
	case len(holders) == 0 && l.Named[name] != nil:
		return layout.Operation{}, refusal.New(refusal.Conflict,
			"space %q exists, and --force drops nothing; it only frees the name of a space that was dropped", name)
	case len(holders) == 0:
		return layout.Operation{}, refusal.New(refusal.NotFound, "no dropped space holds the name %q, so it is free", name)
	}
	for _, in := range holders {
		d.ReleaseName(in)
	}
	plan := fmt.Sprintf("free the name of the dropped space %q", name)
	return layout.NewOperation(layout.KindDrop, holders[0].Space, 0, 1, plan).Done(), nil
}

func planDrop(e *env, d *layout.Draft, name string) (layout.Operation, *refusal.Error) {
	in, refused := e.Layout.FindSpace(name)
	if refused != nil {
		return layout.Operation{}, refused
	}
	for _, op := range e.Layout.Operations.Running {
		if op.Kind() == layout.KindDrop && op.SpaceID() == in.ID {
			return op, nil
		}
	}
	op := layout.NewOperation(layout.KindDrop, in.Space, 0, 1, fmt.Sprintf("drop space %q and its %s", name, words.Count(in.ShardCount(), "shard")))
	if needsSeal(e.Layout, in) {
		return op, nil
	}
	recordDrop(e.Layout, d, in, 0)
	return op.Done(), nil
}

// recordDrop adds the rows that drop a space, and fail all its operations but the drop itself.
func recordDrop(l *layout.Layout, d *layout.Draft, in *layout.Space, drop base.OpID) {
	dropped := proto.CloneOf(in.Row)
	dropped.Gone = true
	dropped.Closing = &pb.Closing{Moves: movesUnderWay(l, in)}
	d.Put(layout.SpaceRow(dropped))
	for _, op := range l.Operations.Running {
		if op.SpaceID() != in.ID || op.ID() == drop {
			continue
		}
		if splitOrdered(l, op) {
			// The right half may exist already, and without a row nothing would prove it gone.
			_, right := halves(l, op)
			d.Put(layout.ShardRow(right, layout.Marks{}))
		}
		d.Update(op.Failed(fmt.Sprintf("space %q was dropped", in.Name)))
	}
}

// movesUnderWay returns the voters that running operations may have ordered a space's shards to take.
func movesUnderWay(l *layout.Layout, in *layout.Space) []*pb.Closing_Move {
	var moves []*pb.Closing_Move
	for _, op := range l.Operations.Running {
		if op.SpaceID() != in.ID || len(op.GetVoters()) == 0 {
			continue
		}
		moving := op.Shard()
		if op.Kind() == layout.KindMerge {
			moving = op.Right()
		}
		moves = append(moves, &pb.Closing_Move{Shard: uint64(moving), Voters: op.GetVoters()})
	}
	return moves
}
