package sim

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// readyAfter looks at a node's readiness at each tick, for some election timeouts, and returns the last verdict.
func (s *story) readyAfter(n *node, timeouts int) *refusal.Error {
	for range timeouts * s.tuning.ElectionTicks {
		s.pass(s.tuning.Tick)
		n.do(n.life, func() { n.life.host.TickReadiness(s.now) })
	}
	return n.life.host.Ready(s.now)
}

func (s *story) expectCatchingUp(why *refusal.Error) {
	s.expect(why != nil && strings.Contains(why.Error(), "catching up, with 1 replica to go"), "the node's readiness is %v", why)
}

// A shard with no leader is down with or without the node, and must not keep clients from its other shards for ever.
func TestReadinessStopsWaitingForAShardWithNoLeader(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group, n := s.space()[0], s.nodes[2]
		s.add(low)
		down := s.hold(func(p packet) bool { return p.Group == group })
		s.restart(s.nodes...)
		s.expectCatchingUp(s.readyAfter(n, 110))
		why := s.readyAfter(n, 20)
		s.expect(why == nil, "the node still waits: %v", why)
		s.lift(down)
	})
}

func TestReadinessGoesOnWaitingForAShardThatHasALeader(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		leader, _, n := s.three()
		s.lead(group, leader)
		behind := s.hold(func(p packet) bool { return p.Group == group && p.to == n && p.Kind == raft.MsgAppend })
		s.add(low)
		s.restart(n)
		s.expectCatchingUp(s.readyAfter(n, 130))
		s.lift(behind)
		why := s.readyAfter(n, 10)
		s.expect(why == nil, "the node has caught up, and still waits: %v", why)
	})
}
