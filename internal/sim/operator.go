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

// operator makes the space, and then asks for splits, moves and transfers until the storm ends.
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

// founded takes the next step towards a cluster with a space, and reports whether it has one.
func (o *operator) founded() bool {
	c := o.leader()
	if c == nil || int(c.Status().GetLiveNodes()) < len(o.nodes) || !c.Status().GetControllerSettled() {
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
		if o.chance(0.05) {
			o.churnSpace()
		} else {
			o.ask(o.change, nil)
		}
		o.start()
	})
}

// churnSpace makes or drops a space that nobody uses.
func (o *operator) churnSpace() {
	const name = "spare"
	if o.chance(0.5) {
		o.createSpace(name, nil)
		return
	}
	o.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: name}, reply)
	}, func(*sharddpb.Operation) { o.reach("space dropped") })
}

func (o *operator) change(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
	list, _ := c.ListShards(&sharddpb.ListShardsRequest{})
	shards := list.GetShards()
	if len(shards) == 0 {
		o.fail("the controller lists no shards")
	}
	shard := pick(o.rand, shards...).GetId()
	roll := o.rand.IntN(10)
	if roll >= 3 && o.chance(0.15) {
		shard = uint64(base.ControllerGroup)
	}
	switch {
	case roll < 3 && len(shards) < maxShards:
		request := &sharddpb.SplitRequest{RequestId: id, Shard: shard}
		if o.chance(0.5) {
			request.At = []byte(keyName(o.rand.IntN(o.keys)))
		}
		c.Split(request, reply)
	case roll < 8:
		request := &sharddpb.MoveRequest{RequestId: id, Shard: shard}
		for _, place := range o.rand.Perm(len(o.nodes))[:o.someCount()] {
			request.Replicas = append(request.Replicas, o.nodes[place].name)
		}
		c.Move(request, reply)
	default:
		c.Transfer(&sharddpb.TransferRequest{RequestId: id, Shard: shard, To: pick(o.rand, o.nodes...).name}, reply)
	}
}

func operations(c *shardctl.Controller) []*sharddpb.Operation {
	list, _ := c.ListOperations(&sharddpb.ListOperationsRequest{})
	return list.GetOperations()
}

// idle reports whether every operation has ended and every shard has a leader.
func (o *operator) idle() bool {
	c := o.leader()
	return c != nil && c.Status().GetHealthy() && !slices.ContainsFunc(operations(c), func(op *sharddpb.Operation) bool {
		return op.GetState() == sharddpb.Operation_STATE_RUNNING
	})
}

// compareReplicas has every replica of every shard store one index, at which the oracle compares them.
func (o *operator) compareReplicas() {
	o.within("settle the controller", func() bool { return o.idle() && (o.wiped || o.leader().Status().GetFull()) })
	for _, op := range operations(o.leader()) {
		o.reach(op.GetKind() + " " + op.GetState().String())
	}
	list, _ := o.leader().ListShards(&sharddpb.ListShardsRequest{})
	pins := []*pin{{group: base.ControllerGroup}}
	for _, shard := range list.GetShards() {
		pins = append(pins, &pin{group: base.GroupID(shard.GetId())})
	}
	o.within("compare all replicas", func() bool {
		pins = slices.DeleteFunc(pins, o.advancePin)
		return len(pins) == 0
	})
}

// pin is the comparison of one shard's replicas.
type pin struct {
	group   base.GroupID
	index   base.Index
	waiting []base.Member
}

// advancePin reports whether every replica has shown its view.
func (o *operator) advancePin(p *pin) bool {
	for _, n := range o.nodes {
		if status, ok := n.life.host.Replica(p.group); p.index == 0 && ok && status.GetRole() == "leader" {
			n.do(n.life, func() {
				index, config, _ := n.life.host.Pin(p.group)
				p.index, p.waiting = index, config.Members()
			})
		}
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(m base.Member) bool {
		n := o.byID(m.Node)
		if n == nil {
			return true
		}
		view, why := n.life.host.TakePin(p.group, p.index)
		if why != nil && why.GetCode() != refusal.Busy {
			p.index = 0
		}
		if why == nil {
			o.must(view.Close())
		}
		return why == nil
	})
	return p.index != 0 && len(p.waiting) == 0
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
