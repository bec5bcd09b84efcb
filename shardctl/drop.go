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
// until enough of them have, unless the request forces it free.
func (c *Controller) DropSpace(req *sharddpb.DropSpaceRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: func(d *draft) (operation, *refusal.Error) {
		return c.planDrop(d, req)
	}})
}

func (c *Controller) planDrop(d *draft, req *sharddpb.DropSpaceRequest) (operation, *refusal.Error) {
	name := req.GetName()
	var freed []*space
	if req.GetForce() {
		freed = c.layout.closingNamed(name)
	}
	for _, earlier := range freed {
		d.releaseName(earlier)
	}
	in, refused := c.findSpace(name)
	switch {
	case refused != nil && len(freed) > 0:
		plan := fmt.Sprintf("free the name of the dropped space %q", name)
		return newOperation(kindDrop, freed[0].Space, 0, 1, plan).done(), nil
	case refused != nil:
		return operation{}, refused
	}

	dropped := proto.CloneOf(in.row)
	dropped.Gone = true
	if !req.GetForce() {
		dropped.Closing = &pb.Closing{Moves: c.movesUnderWay(in)}
	}
	d.put(spaceRow(dropped))
	for _, op := range c.layout.operations.running {
		if op.space() != in.ID {
			continue
		}
		if c.splitOrdered(op) {
			// The right half may exist already, and without a row nothing would prove it gone.
			_, right := c.halves(op)
			d.put(shardRow(right, marks{}))
		}
		d.update(op.failed(fmt.Sprintf("space %q was dropped", name)))
	}
	plan := fmt.Sprintf("drop space %q and its %s", name, count(in.shards.Len(), "shard"))
	return newOperation(kindDrop, in.Space, 0, 1, plan).done(), nil
}

// movesUnderWay returns the voters that running operations may have ordered a space's shards to take.
func (c *Controller) movesUnderWay(in *space) []*pb.Closing_Move {
	var moves []*pb.Closing_Move
	for _, op := range c.layout.operations.running {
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
