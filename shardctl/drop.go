package shardctl

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// DropSpace drops a space. The operation is done once it is recorded: each node deletes its
// replicas when its copy of the layout shows the drop, however much later that is.
func (c *Controller) DropSpace(req *sharddpb.DropSpaceRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: func(d *draft) (operation, *refusal.Error) {
		return c.planDrop(d, req.GetName())
	}})
}

func (c *Controller) planDrop(d *draft, name string) (operation, *refusal.Error) {
	in, refused := c.findSpace(name)
	if refused != nil {
		return operation{}, refused
	}
	dropped := proto.CloneOf(in.row)
	dropped.Gone = true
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
