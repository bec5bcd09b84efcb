package sim

import (
	"encoding/binary"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// maxShards stops splits, so that a run stays quick.
const maxShards = 6

// operator makes the space, and then asks for changes of every kind until the storm ends.
type operator struct {
	*world
	requests uint64
	created  bool
}

// serving returns the nodes that believe that they lead the controller, and can be asked.
func (o *operator) serving() []*node {
	return slices.DeleteFunc(slices.Clone(o.nodes), func(n *node) bool {
		return n.life == nil || n.life.pauses > 0 || !n.life.host.Controller().Serving()
	})
}

// leader returns the controller, if exactly one node serves it.
func (o *operator) leader() *shardctl.Controller {
	if nodes := o.serving(); len(nodes) == 1 {
		return nodes[0].life.host.Controller()
	}
	return nil
}

// ask puts a request to some node that serves the controller.
func (o *operator) ask(request func(c *shardctl.Controller, id []byte, reply shardctl.Reply), then func(*sharddpb.Operation)) {
	nodes := o.serving()
	if len(nodes) == 0 {
		return
	}
	o.requests++
	n := pick(o.rand, nodes...)
	n.do(n.life, func() {
		request(n.life.host.Controller(), binary.AppendUvarint(nil, o.requests), func(op *sharddpb.Operation, why *refusal.Error) {
			if why != nil {
				o.say("operator is refused: %v", why)
				return
			}
			o.say("operation %d: %s", op.GetId(), op.GetPlan())
			if then != nil {
				then(op)
			}
		})
	})
}

// fewestVoters is the least that a shard may be moved to.
func (o *operator) fewestVoters() int {
	if o.sturdy {
		return 3
	}
	return 1
}

func (o *operator) someCount() int {
	return o.fewestVoters() + o.rand.IntN(min(len(o.nodes), 5)-o.fewestVoters()+1)
}

func (o *operator) someKey() string {
	if o.trial != nil {
		return pick(o.rand, o.trial.keys...)
	}
	return keyName(o.rand.IntN(o.keys))
}

// assembled reports whether all nodes have joined, and the controller has spread over them.
func (o *operator) assembled() bool {
	c := o.leader()
	return c != nil && int(c.Status().GetLiveNodes()) >= len(o.nodes) && c.Status().GetControllerSettled()
}

// founded takes the next step towards a cluster with a space, and reports whether it has one.
func (o *operator) founded() bool {
	if !o.assembled() {
		return false
	}
	if o.created {
		return o.idle()
	}
	o.createSpace(spaceName, func(*sharddpb.Operation) { o.created = true })
	return false
}

func (o *operator) createSpace(name string, then func(*sharddpb.Operation)) {
	request := &sharddpb.CreateSpaceRequest{Name: name, Machine: machineName, Replicas: uint32(o.someCount())}
	if name == spaceName {
		request.KeepChangesMs = uint64(o.keepAtFirst().Milliseconds())
	}
	if o.chance(0.5) {
		request.Hash = 1 + o.rand.Uint32N(2)
	} else if o.chance(0.3) {
		request.SplitAt = [][]byte{[]byte(keyName(1))}
	}
	o.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		request.RequestId = id
		c.CreateSpace(request, reply)
	}, then)
}

func (o *operator) start() {
	o.after(o.about(o.changeEvery), func() {
		if o.calm {
			return
		}
		switch roll := o.rand.IntN(20); {
		case roll == 0:
			o.churnSpace()
		case roll < 5:
			o.ask(o.steer, nil)
		default:
			o.ask(o.change, nil)
		}
		o.start()
	})
}

// churnSpace makes or drops a space, under the same name each time.
func (o *operator) churnSpace() {
	if o.chance(0.5) {
		o.createSpace(reusedName, nil)
		return
	}
	o.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: reusedName}, reply)
	}, func(*sharddpb.Operation) { o.reach(spaceDropped) })
}

func (o *operator) change(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
	list, _ := c.ListShards(&sharddpb.ListShardsRequest{})
	shards := list.GetShards()
	if len(shards) == 0 {
		o.fail("the controller lists no shards")
	}
	shard := pick(o.rand, shards...).GetId()
	roll := o.rand.IntN(12)
	if roll >= 6 && o.chance(0.15) {
		shard = uint64(base.ControllerGroup)
	}
	switch {
	case roll < 3 && len(shards) < maxShards:
		request := &sharddpb.SplitRequest{RequestId: id, Shard: shard, ByLoad: o.chance(0.2)}
		if !request.ByLoad && o.chance(0.5) {
			request.At = []byte(o.someKey())
		}
		c.Split(request, reply)
	case roll < 6:
		c.Merge(&sharddpb.MergeRequest{RequestId: id, Shard: shard, Confirm: true}, reply)
	case roll < 10:
		request := &sharddpb.MoveRequest{RequestId: id, Shard: shard, Confirm: true}
		for _, place := range o.rand.Perm(len(o.nodes))[:o.someCount()] {
			request.Replicas = append(request.Replicas, o.nodes[place].name)
		}
		c.Move(request, reply)
	default:
		c.Transfer(&sharddpb.TransferRequest{RequestId: id, Shard: shard, To: pick(o.rand, o.nodes...).name}, reply)
	}
}

// steer changes what the balancer works towards, or stops something that is under way.
func (o *operator) steer(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
	running := slices.DeleteFunc(operations(c), ended)
	switch roll := o.rand.IntN(8); {
	case roll < 3 && len(running) > 0:
		c.CancelOperation(&sharddpb.CancelOperationRequest{RequestId: id, Id: pick(o.rand, running...).GetId()}, reply)
	case roll < 4:
		shard := 1 + o.rand.Uint64N(uint64(o.oracle.lastGroup))
		c.Unpin(&sharddpb.UnpinRequest{RequestId: id, Shard: shard, Confirm: true}, reply)
	case roll < 5:
		replicas := uint32(o.someCount())
		c.SetSpace(&sharddpb.SetSpaceRequest{RequestId: id, Name: spaceName, Replicas: &replicas, Confirm: true}, reply)
	default:
		request := &sharddpb.ChangeNodeRequest{RequestId: id, Name: pick(o.rand, o.nodes...).name}
		request.Change = sharddpb.ChangeNodeRequest_Change(1 + o.rand.Int32N(int32(sharddpb.ChangeNodeRequest_CHANGE_REPLACE)))
		if request.GetChange() == sharddpb.ChangeNodeRequest_CHANGE_REPLACE {
			request.Replacement = pick(o.rand, o.nodes...).name
		}
		if o.mistakes.allowsChange(request.GetName()) {
			c.ChangeNode(request, reply)
		}
	}
}

func ended(op *sharddpb.Operation) bool { return op.GetState() != sharddpb.Operation_STATE_RUNNING }

func operations(c *shardctl.Controller) []*sharddpb.Operation {
	list, _ := c.ListOperations(&sharddpb.ListOperationsRequest{})
	return list.GetOperations()
}

func (o *operator) describe() {
	for _, n := range o.serving() {
		list, _ := n.life.host.Controller().ListShards(&sharddpb.ListShardsRequest{})
		for _, shard := range list.GetShards() {
			o.say("%s lists %v", n.name, shard)
		}
		for _, op := range operations(n.life.host.Controller()) {
			if op.GetState() == sharddpb.Operation_STATE_RUNNING {
				o.say("%s runs %v", n.name, op)
			}
		}
	}
}
