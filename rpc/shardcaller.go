package rpc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
)

// shardCaller takes an operator's request to one shard's own replicas.
type shardCaller struct {
	*Backend
	group base.GroupID
	// shard is as this node's copy of the layout has it.
	shard base.Descriptor
}

func (c *shardCaller) lookUp(ctx context.Context) error {
	shard, err := look(ctx, c.Loop, func() (base.Descriptor, *refusal.Error) {
		controller := c.Host.Controller()
		switch shard, gone, ok := controller.Shard(c.group); {
		case ok && !gone:
			return shard, nil
		case gone, controller.Serving():
			return shard, refusal.New(refusal.NotFound, "there is no shard %d: `shardctl shards` lists them", c.group)
		default:
			return shard, refusal.New(refusal.Unavailable, "node %s does not know shard %d: try another", c.name(), c.group)
		}
	})
	c.shard = shard
	return err
}

// persist repeats an attempt that asks for it, for a bounded time, and returns its last error.
func (c *shardCaller) persist(ctx context.Context, attempt func() (again bool, err error)) (err error) {
	deadline := time.Now().Add(verifyTimeouts * c.ElectionTimeout)
	for range waiting.Attempts(ctx, waiting.Backoff{Min: minVerifyWait, Max: maxVerifyWait}) {
		var again bool
		again, err = attempt()
		if !again || time.Now().After(deadline) {
			break
		}
	}
	return err
}

// onLeader looks for the leader among the shard's members and the nodes that they name, starting with
// first unless that is zero. It stops when call succeeds, or is refused as Busy or for a Conflict.
func (c *shardCaller) onLeader(first base.NodeID, call func(base.NodeID) error) error {
	var nodes, asked []base.NodeID
	for _, m := range c.shard.Config.Members() {
		nodes = append(nodes, m.Node)
	}
	if self := c.id(); slices.Contains(nodes, self) {
		nodes = slices.Insert(nodes, 0, self) // It knows the leader, and costs no wait on a silent node.
	}
	if first != 0 {
		nodes = slices.Insert(nodes, 0, first)
	}
	for len(nodes) > 0 {
		node := nodes[0]
		nodes = nodes[1:]
		if slices.Contains(asked, node) {
			continue
		}
		asked = append(asked, node)
		err := call(node)
		if err == nil || refusal.Is(err, refusal.Busy) || refusal.Is(err, refusal.Conflict) {
			return err
		}
		if refused := refusal.From(err); refused != nil && refused.GetLeader() != 0 {
			nodes = slices.Insert(nodes, 0, base.NodeID(refused.GetLeader()))
		}
	}
	return fmt.Errorf("shard %d has no leader that can be reached: see `shardctl replicas %[1]d`", c.group)
}
