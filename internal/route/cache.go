package route

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// space is what is known of the space that goes by one name. Until that is anything, its ID is zero.
type space struct {
	base.Space
	// shards is in order of position. They do not overlap, and there may be holes between them.
	shards []*shard
	// skew is the latest that any of its shards had, and is what a new one starts with.
	skew time.Duration

	search
}

// shard is one epoch of a cached shard. A split retires it and makes new ones.
type shard struct {
	base.Descriptor
	space    *space
	replicas []base.NodeID
	// leader is the node that is thought to lead, or zero.
	leader    base.NodeID
	pipelines [pipelineKinds]pipeline

	// session is made by the first command.
	session *session
	// skew is how far the shard's clock is ahead of the client's.
	skew time.Duration

	// doubted is set while the shard is in its space's doubts.
	doubted bool
	retired bool
}

func (s *shard) String() string { return fmt.Sprintf("shard %d of space %q", s.Group, s.Space.Name) }

// space returns the entry for name, which it makes if need be.
func (r *Router) space(name string) *space {
	sp := r.spaces[name]
	if sp == nil {
		sp = &space{Space: base.Space{Name: name}, search: search{source: r.source}}
		r.spaces[name] = sp
	}
	return sp
}

func (sp *space) known() bool { return sp.ID != 0 }

// find returns the cached shard that holds position, or nil.
func (sp *space) find(position []byte) *shard {
	i := sort.Search(len(sp.shards), func(i int) bool { return string(sp.shards[i].Span.Start) > string(position) })
	if i == 0 {
		return nil
	}
	if s := sp.shards[i-1]; s.Span.End == "" || string(position) < string(s.Span.End) {
		return s
	}
	return nil
}

// overlapping returns the bounds in sp.shards of those that overlap span.
func (sp *space) overlapping(span base.Span) (from, to int) {
	from = sort.Search(len(sp.shards), func(i int) bool {
		end := sp.shards[i].Span.End
		return end == "" || end > span.Start
	})
	to = from
	for to < len(sp.shards) && sp.shards[to].Span.Overlaps(span) {
		to++
	}
	return from, to
}

// learn takes those of routes that are of sp and newer than the cache, and reports whether any were.
func (r *Router) learn(sp *space, routes []*sharddpb.Route) bool {
	var displaced []*Call
	learnt := false
	for _, route := range routes {
		d, leader := wire.DescriptorOf(route.GetShard()), base.NodeID(route.GetLeader())
		if !sp.known() || d.Space.ID != sp.ID || len(d.Config.Voters) == 0 || !d.Span.Contains(d.Span.Start) {
			continue
		}
		from, to := sp.overlapping(d.Span)
		old := sp.shards[from:to]
		switch {
		case len(old) == 1 && old[0].Group == d.Group && old[0].Epoch == d.Epoch:
			learnt = old[0].update(d, leader) || learnt
		case !slices.ContainsFunc(old, func(s *shard) bool { return !d.Newer(s.Descriptor) }):
			for _, s := range old {
				displaced = append(displaced, s.retire()...)
			}
			sp.shards = slices.Replace(sp.shards, from, to, newShard(sp, d, leader))
			learnt = true
		}
	}
	r.replace(displaced)
	if learnt {
		r.replace(sp.lost.list())
	}
	return learnt
}

// reset empties the cache of a space that is gone, and makes it the cache of next.
func (r *Router) reset(sp *space, next base.Space) {
	var displaced []*Call
	for _, s := range sp.shards {
		displaced = append(displaced, s.retire()...)
	}
	sp.Space, sp.shards = next, nil
	r.replace(displaced)
}

// ForgetRoutes empties the cache. The driver calls it when it hears of a recovery: the lost nodes may
// have gone on to make spaces and shards that seem newer than the recovered cluster's.
func (r *Router) ForgetRoutes() {
	for _, name := range slices.Sorted(maps.Keys(r.spaces)) {
		sp := r.spaces[name]
		r.reset(sp, base.Space{Name: name})
		sp.doubts = nil
	}
}

// replace places queued calls afresh.
func (r *Router) replace(calls []*Call) {
	for _, c := range calls {
		lostAt, wasLost := c.lostAt, c.queue == &r.space(c.Request.Space).lost
		c.detach()
		r.place(c, (*queue).pushBack)
		if wasLost && c.queue != nil {
			c.lostAt = lostAt
		}
	}
}

func newShard(sp *space, d base.Descriptor, leader base.NodeID) *shard {
	s := &shard{space: sp, skew: sp.skew}
	for kind := range pipelineKinds {
		s.pipelines[kind] = pipeline{shard: s, kind: kind}
	}
	s.describe(d, leader)
	return s
}

// update takes another account of the same epoch, and reports whether it was newer.
func (s *shard) update(d base.Descriptor, leader base.NodeID) bool {
	if d.Newer(s.Descriptor) {
		s.describe(d, leader)
		return true
	}
	if s.leader == 0 {
		s.leader = leader
	}
	return false
}

func (s *shard) describe(d base.Descriptor, leader base.NodeID) {
	s.Descriptor, s.leader, s.replicas = d, leader, nil
	for _, m := range d.Config.Members() {
		s.replicas = append(s.replicas, m.Node)
	}
	for i := range s.pipelines {
		s.pipelines[i].target = 0
	}
}

// retire returns the calls that must find another shard. Those in flight do when they come back.
func (s *shard) retire() []*Call {
	s.retired = true
	return s.waiting()
}

// failing reports whether the shard is in use and some of its calls have not got through.
func (s *shard) failing() bool {
	for i := range s.pipelines {
		if s.pipelines[i].failing() {
			return !s.retired
		}
	}
	return false
}

func (s *shard) waiting() []*Call {
	var calls []*Call
	for i := range s.pipelines {
		calls = append(calls, s.pipelines[i].queue.list()...)
	}
	return calls
}
