package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// idle reports whether every operation has ended and every shard has a leader.
func (o *operator) idle() bool {
	c := o.leader()
	return c != nil && c.Status().GetHealthy() && len(slices.DeleteFunc(operations(c), ended)) == 0
}

// caughtUp returns a test of whether every shard has a leader, and the operations that ran when it
// was first asked have ended. The balancer may well have started others.
func (o *operator) caughtUp(drains bool) func() bool {
	var last uint64
	return func() bool {
		c := o.leader()
		if c == nil {
			return false
		}
		all := operations(c)
		if last == 0 {
			last = latest(all)
		}
		return c.Status().GetHealthy() && !slices.ContainsFunc(all, func(op *sharddpb.Operation) bool {
			return !ended(op) && op.GetId() <= last && (drains || !slices.Contains([]string{"drain", "remove", "replace"}, op.GetKind()))
		})
	}
}

func latest(operations []*sharddpb.Operation) (id uint64) {
	for _, op := range operations {
		id = max(id, op.GetId())
	}
	return id
}

// restTime is how long nothing must happen. It is longer than any of the balancer's simulated waits.
const restTime = 3 * time.Second

// expectRest checks what a cluster that is left alone comes to: every shard at full strength, no
// replica left behind, a balancer that has stopped, and shards that send and write nothing.
func (o *operator) expectRest() {
	o.within("turn the balancer on", func() bool {
		if c := o.leader(); c != nil && c.GetBalancer().GetOn() {
			return true
		}
		o.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.SetBalancer(&sharddpb.SetBalancerRequest{RequestId: id, On: new(true)}, reply)
		}, nil)
		return false
	})
	since, stirs := o.now, 0
	o.within("come to rest", func() bool {
		if stirs != o.oracle.stirs || !o.idle() {
			since, stirs = o.now, o.oracle.stirs
		}
		return o.now-since >= restTime && o.leader().Status().GetFull()
	})
	for _, n := range o.nodes {
		for group := range o.oracle.lastGroup {
			o.checkBelongs(n, group+1)
		}
	}
	for _, op := range operations(o.leader()) {
		o.reach(operationEnded(op.GetKind(), op.GetState()))
		if !strings.Contains(op.GetReason(), "operator") && op.GetState() == sharddpb.Operation_STATE_DONE {
			o.reach(balancerDid(op.GetKind()))
		}
	}
}

// checkBelongs fails if a node keeps anything of a shard that has left it. All that may stay is the
// term and vote of a learner whose adding never committed, since nothing proves that it never will.
func (o *operator) checkBelongs(n *node, group base.GroupID) {
	d, gone, _ := o.leader().Shard(group)
	_, member := d.Config.On(n.id)
	status, held := n.life.host.Replica(group)
	unproven := held && base.ReplicaID(status.GetReplica()) >= d.Config.NextReplica
	if (gone || !member) && (o.oracle.stored(n.id, group).state.Group != 0 || held && (gone || !unproven)) {
		o.fail("%s was left with a replica of shard %d: %v", n.name, group, status)
	}
}

// compareReplicas has every replica of every shard store one index, at which the oracle compares them.
func (o *operator) compareReplicas() {
	o.within("settle the controller", o.idle)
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

// advancePin reports whether every replica has shown its view, or the balancer has merged the shard away.
func (o *operator) advancePin(p *pin) bool {
	if c := o.leader(); c != nil {
		if _, gone, _ := c.Shard(p.group); gone {
			return true
		}
	}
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
