package shardctl

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// DropSpace drops a space. The operation is done once it is recorded: each node deletes its
// replicas when its copy of the layout shows the drop, however much later that is. The name is held
// until enough of them have. A request with Force only frees a name that is held.
func (c *Controller) DropSpace(req *sharddpb.DropSpaceRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planDropSpace, req)})
}

func planDropSpace(e *env, d *draft, req *sharddpb.DropSpaceRequest) (operation, *refusal.Error) {
	if req.GetForce() {
		return planRelease(e.layout, d, req.GetName())
	}
	return planDrop(e, d, req.GetName())
}

// planRelease frees a held name. It never drops a space, since the request may come late or twice, when
// the name has already gone to a new one.
func planRelease(l *layout, d *draft, name string) (operation, *refusal.Error) {
	holders := l.closingNamed(name)
	switch {
	case len(holders) == 0 && l.named[name] != nil:
		return operation{}, refusal.New(refusal.Conflict,
			"space %q exists, and --force drops nothing; it only frees the name of a space that was dropped", name)
	case len(holders) == 0:
		return operation{}, refusal.New(refusal.NotFound, "no dropped space holds the name %q, so it is free", name)
	}
	for _, in := range holders {
		d.releaseName(in)
	}
	plan := fmt.Sprintf("free the name of the dropped space %q", name)
	return newOperation(kindDrop, holders[0].Space, 0, 1, plan).done(), nil
}

func planDrop(e *env, d *draft, name string) (operation, *refusal.Error) {
	in, refused := e.layout.findSpace(name)
	if refused != nil {
		return operation{}, refused
	}
	dropped := proto.CloneOf(in.row)
	dropped.Gone = true
	dropped.Closing = &pb.Closing{Moves: movesUnderWay(e.layout, in)}
	d.put(spaceRow(dropped))
	for _, op := range e.layout.operations.running {
		if op.space() != in.ID {
			continue
		}
		if splitOrdered(e.layout, op) {
			// The right half may exist already, and without a row nothing would prove it gone.
			_, right := halves(e.layout, op)
			d.put(shardRow(right, marks{}))
		}
		d.update(op.failed(fmt.Sprintf("space %q was dropped", name)))
	}
	plan := fmt.Sprintf("drop space %q and its %s", name, count(in.shardCount(), "shard"))
	return newOperation(kindDrop, in.Space, 0, 1, plan).done(), nil
}

// movesUnderWay returns the voters that running operations may have ordered a space's shards to take.
func movesUnderWay(l *layout, in *space) []*pb.Closing_Move {
	var moves []*pb.Closing_Move
	for _, op := range l.operations.running {
		if op.space() != in.ID || len(op.GetVoters()) == 0 {
			continue
		}
		moving := op.shard()
		if op.kind() == kindMerge {
			moving = op.right()
		}
		moves = append(moves, &pb.Closing_Move{Shard: uint64(moving), Voters: op.GetVoters()})
	}
	return moves
}
