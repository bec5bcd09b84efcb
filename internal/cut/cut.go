// Package cut makes the decisions of the node that coordinates a cut: a view of every shard of some spaces, all of one
// moment. It does no I/O and trusts no clock.
//
// Every shard first logs a hold, at which its replicas keep a view, and then stands still. Only when the holds cover
// every position are they released. The cut counts if each release finds the very same hold still in force. Every hold
// had then begun before the first release was asked for, and none had ended, so at that instant all the shards were as
// their views show them. A timeout can only fail a cut.
//
// The coordinator first checks that every shard can take part, and holds the idle ones first. A shard ends its own hold
// if the coordinator falls silent. A cut also includes the home of every lock that it copies, so that a backup knows
// which transactions had committed.
package cut

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Coordinator is one attempt at a cut.
type Coordinator struct {
	id   base.CutID
	step pb.CutAsk_Step
	// patience is for how many election timeouts the attempt may make no progress, and quiet for how many ticks it has not.
	patience, quiet int
	// spaces is in the order that they were asked for.
	spaces []*space
	byID   map[base.SpaceID]*space
	// unreleased has the holds that make up the cut, from when they are all known until each is known to be released.
	unreleased map[base.GroupID]base.Index
}

// space follows how far the answers cover one space.
type space struct {
	id base.SpaceID
	// byStart has the best answer for each position at which a shard starts.
	byStart map[base.Position]*pb.CutShard
	// ready is covered by any answer, and held by those of shards that are held.
	ready, held coverage
}

// coverage is a run of shards from the start of a space, with no hole.
type coverage struct {
	shards []*pb.CutShard
	whole  bool
}

func (c *coverage) end() base.Position {
	if len(c.shards) == 0 {
		return ""
	}
	return base.Position(c.shards[len(c.shards)-1].GetEnd())
}

func (c *coverage) extend(byStart map[base.Position]*pb.CutShard, counts func(*pb.CutShard) bool) {
	for !c.whole {
		next := byStart[c.end()]
		if next == nil || !counts(next) {
			return
		}
		c.shards, c.whole = append(c.shards, next), len(next.GetEnd()) == 0
	}
}

func held(s *pb.CutShard) bool { return s.GetIndex() != 0 }

// New begins an attempt.
func New(id base.CutID, spaces []base.SpaceID, patience int) *Coordinator {
	c := &Coordinator{id: id, step: pb.CutAsk_STEP_SURVEY, patience: patience, byID: map[base.SpaceID]*space{}}
	for _, id := range spaces {
		if c.byID[id] == nil {
			c.byID[id] = &space{id: id, byStart: map[base.Position]*pb.CutShard{}}
			c.spaces = append(c.spaces, c.byID[id])
		}
	}
	c.advance()
	return c
}

// ID names the attempt.
func (c *Coordinator) ID() base.CutID { return c.id }

// Counts reports whether the cut has been made.
func (c *Coordinator) Counts() bool { return c.step == pb.CutAsk_STEP_KEEP }

// Ask returns what every node is to be told now, and at each tick.
func (c *Coordinator) Ask() *pb.CutAsk {
	ask := &pb.CutAsk{Cut: uint64(c.id), Step: c.step, Patience: uint32(c.patience)}
	for _, s := range c.spaces {
		ask.Spaces = append(ask.Spaces, uint64(s.id))
	}
	return ask
}

// Answered takes a node's answer, and reports whether there is something new to ask.
func (c *Coordinator) Answered(answer *pb.CutAnswer) bool {
	if answer.GetStep() == pb.CutAsk_STEP_SURVEY && c.step != pb.CutAsk_STEP_SURVEY {
		return false
	}
	for _, shard := range answer.GetShards() {
		group, in := base.GroupID(shard.GetShard()), c.byID[base.SpaceID(shard.GetSpace())]
		if answer.GetStep() != pb.CutAsk_STEP_RELEASE {
			if in != nil && c.step < pb.CutAsk_STEP_RELEASE && in.take(shard) {
				c.quiet = 0
			}
		} else if index, awaited := c.unreleased[group]; awaited && index == base.Index(shard.GetIndex()) {
			delete(c.unreleased, group)
			c.quiet = 0
		}
	}
	return c.advance()
}

// take reports whether an answer is news.
func (s *space) take(shard *pb.CutShard) bool {
	start := base.Position(shard.GetStart())
	old := s.byStart[start]
	reshaped := old != nil && !slices.Equal(old.GetEnd(), shard.GetEnd())
	if old != nil && (held(old) || !held(shard) && !reshaped) {
		return false
	}
	s.byStart[start] = shard
	if reshaped {
		s.ready = coverage{}
	}
	s.ready.extend(s.byStart, func(*pb.CutShard) bool { return true })
	s.held.extend(s.byStart, held)
	return old == nil || held(shard)
}

// advance takes every step whose time has come, and reports whether there was any.
func (c *Coordinator) advance() bool {
	was := c.step
	unready := func(s *space) bool { return !s.ready.whole }
	if c.step == pb.CutAsk_STEP_SURVEY && !slices.ContainsFunc(c.spaces, unready) {
		c.step = pb.CutAsk_STEP_PREPARE
		for _, s := range c.spaces {
			clear(s.byStart)
			s.ready = coverage{}
		}
	}
	if c.step == pb.CutAsk_STEP_PREPARE && !slices.ContainsFunc(c.spaces, unready) {
		c.step = pb.CutAsk_STEP_HOLD
	}
	if c.step == pb.CutAsk_STEP_HOLD && !slices.ContainsFunc(c.spaces, func(s *space) bool { return !s.held.whole }) {
		c.step, c.unreleased = pb.CutAsk_STEP_RELEASE, map[base.GroupID]base.Index{}
		for _, s := range c.spaces {
			for _, shard := range s.held.shards {
				c.unreleased[base.GroupID(shard.GetShard())] = base.Index(shard.GetIndex())
			}
		}
	}
	if c.step == pb.CutAsk_STEP_RELEASE && len(c.unreleased) == 0 {
		c.step = pb.CutAsk_STEP_KEEP
	}
	return c.step != was
}

// Tick counts one of ticksPerTimeout. It says why the attempt has failed, or returns "" if it has not.
func (c *Coordinator) Tick(ticksPerTimeout int, name func(base.SpaceID) string) (why string) {
	c.quiet++
	if c.quiet <= c.patience*ticksPerTimeout {
		return ""
	}
	for _, s := range c.spaces {
		if c.step < pb.CutAsk_STEP_HOLD && !s.ready.whole || c.step == pb.CutAsk_STEP_HOLD && !s.held.whole {
			return fmt.Sprintf("a shard of space %q has no leader, or is busy with another change: see `shardctl status`", name(s.id))
		}
	}
	return "a shard gave up waiting for the others, or lost its leader"
}

// Spaces returns those that the attempt is for.
func (c *Coordinator) Spaces() (ids []base.SpaceID) {
	for _, s := range c.spaces {
		ids = append(ids, s.id)
	}
	return ids
}

// Result describes the views of the wanted spaces, once the cut counts. Their locks can be resolved only if the cut
// includes the records for them, so it also returns the spaces that it would need for that, and lacks.
func (c *Coordinator) Result(wanted []base.SpaceID) (result *sharddpb.CutResponse, lacking []base.SpaceID) {
	result = &sharddpb.CutResponse{Cut: uint64(c.id)}
	for _, s := range c.spaces {
		copied := slices.Contains(wanted, s.id)
		for _, shard := range s.held.shards {
			result.Committed = append(result.Committed, shard.GetCommitted()...)
			if !copied {
				continue
			}
			result.Views = append(result.Views, &sharddpb.CutResponse_View{
				Space: uint64(s.id), Shard: shard.GetShard(), Index: shard.GetIndex(), Nodes: shard.GetNodes(),
			})
			for _, home := range shard.GetHomes() {
				if id := base.SpaceID(home); c.byID[id] == nil && !slices.Contains(lacking, id) {
					lacking = append(lacking, id)
				}
			}
		}
	}
	return result, lacking
}
