package route

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxHops is how many leader hints are followed with no wait between. Two replicas that each
	// name the other would otherwise keep a client spinning.
	maxHops = 2
	// failuresBeforeDoubt is how many failures in a row suggest that the replicas, or their
	// addresses, are not the cached ones.
	failuresBeforeDoubt = 2
)

type pipelineKind uint8

const (
	commands pipelineKind = iota
	logReads
	linearizableReads
	leaseReads
	staleReads
	watches
	pipelineKinds
)

func pipelineOf(c *Call) pipelineKind {
	switch q := &c.Request; {
	case c.wait != nil:
		return watches
	case q.Kind == Command:
		return commands
	case q.Read == sharddpb.Read_READ_LOG:
		return logReads
	case q.Read == sharddpb.Read_READ_LEASE:
		return leaseReads
	case q.Read == sharddpb.Read_READ_STALE:
		return staleReads
	default:
		return linearizableReads
	}
}

// pipeline is a shard's calls of one kind. Each kind looks for a replica and backs off by itself, so
// that stale reads go on while commands find no leader.
type pipeline struct {
	shard *shard
	kind  pipelineKind
	queue queue
	// parcels and bytes are what is in flight.
	parcels, bytes int

	// target is where parcels go, or zero if that is yet to be chosen.
	target base.NodeID
	// turn rotates over the replicas.
	turn int
	// round rises with each failure. Parcels of an earlier round fail for the same reason, and do
	// not count again.
	round int
	// failures counts the rests since the last success, and hops the hints since the last rest.
	failures, hops int

	// scheduled is set while the pipeline is in Router.ready or a node's blocked.
	scheduled bool
	// restEnds is set while it is in Router.resting.
	restEnds alarm
}

func (pipe *pipeline) failing() bool { return pipe.failures+pipe.hops > 0 }

// open reports whether pipe has a call to send and may send it. A failing pipeline tries one parcel at a time.
func (pipe *pipeline) open(opts *Options) bool {
	if pipe.queue.empty() || pipe.restEnds != 0 {
		return false
	}
	// A watch has a parcel to itself, so holding it back would form no batch.
	return pipe.parcels == 0 ||
		!pipe.failing() && (pipe.parcels < opts.ShardParcels || pipe.kind == watches) && pipe.bytes < opts.ShardBytes
}

func (r *Router) schedule(pipe *pipeline) {
	if !pipe.scheduled {
		pipe.scheduled = true
		r.ready = append(r.ready, pipe)
	}
}

// dispatchAll sends all that the budgets allow. Pipelines that have waited for a node go first.
func (r *Router) dispatchAll() {
	for _, n := range r.nodes {
		for len(n.blocked) > 0 && n.hasRoom(&r.opts) {
			pipe := n.blocked[0]
			n.blocked = n.blocked[1:]
			r.dispatch(pipe)
		}
	}
	for _, pipe := range r.ready {
		r.dispatch(pipe)
	}
	r.ready = emptied(r.ready)
}

func (r *Router) dispatch(pipe *pipeline) {
	pipe.scheduled = false
	for pipe.open(&r.opts) {
		n := r.choose(pipe)
		switch {
		case n == nil:
			r.rest(pipe)
		case n.hasRoom(&r.opts):
			r.send(pipe, n)
		default:
			pipe.scheduled = true
			n.blocked = append(n.blocked, pipe)
			return
		}
	}
}

// choose returns the node for pipe's next parcel, or nil if every replica's is down.
func (r *Router) choose(pipe *pipeline) *node {
	s := pipe.shard
	var nearby base.NodeID
	if pipe.kind == staleReads && slices.Contains(s.replicas, r.opts.Self) {
		nearby = r.opts.Self
	}
	for _, id := range [...]base.NodeID{pipe.target, nearby, s.leader} {
		if id != 0 && r.usable(id, s) {
			pipe.target = id
			return r.node(id)
		}
	}
	pipe.target = r.rotate(pipe, 0)
	if pipe.target != 0 {
		return r.node(pipe.target)
	}
	pipe.queue.cause = r.node(s.replicas[0]).cause
	return nil
}

// rotate returns the next usable replica's node other than not, or zero.
func (r *Router) rotate(pipe *pipeline, not base.NodeID) base.NodeID {
	for range pipe.shard.replicas {
		id := pipe.shard.replicas[pipe.turn%len(pipe.shard.replicas)]
		pipe.turn++
		if id != not && r.usable(id, pipe.shard) {
			return id
		}
	}
	return 0
}

// served records that a node ran one of pipe's parcels.
func (pipe *pipeline) served(by base.NodeID) {
	pipe.failures, pipe.hops, pipe.queue.cause = 0, 0, nil
	if pipe.kind == commands || pipe.kind == logReads {
		pipe.shard.ledBy(by)
	}
}

// seekLeader turns reads to the leader that an answer names. A follower serves them too, but only
// after a round trip, and the balancer hears of no load but the leader's.
func (pipe *pipeline) seekLeader(routes []*sharddpb.Route) {
	if pipe.kind != linearizableReads && pipe.kind != leaseReads {
		return
	}
	if len(routes) == 0 || base.GroupID(routes[0].GetShard().GetShard()) != pipe.shard.Group {
		return
	}
	if leader := base.NodeID(routes[0].GetLeader()); slices.Contains(pipe.shard.replicas, leader) {
		pipe.target = leader
	}
}

// ledBy sends the shard's pipelines to leader, except those that are in the middle of their own search.
func (s *shard) ledBy(leader base.NodeID) {
	if s.leader == leader {
		return
	}
	s.leader = leader
	for i := range s.pipelines {
		if pipe := &s.pipelines[i]; !pipe.failing() {
			pipe.target = 0
		}
	}
}

// redirect turns pipe away from a node that did not serve it: to hint at once if that is any good,
// and otherwise to another replica after a rest.
func (r *Router) redirect(pipe *pipeline, from, hint base.NodeID) {
	s := pipe.shard
	if s.leader == from {
		s.leader = 0
	}
	if hint != 0 && !slices.Contains(s.replicas, hint) {
		r.doubt(s)
	}
	if hint != 0 && hint != from && pipe.hops < maxHops && r.usable(hint, s) {
		pipe.hops++
		s.ledBy(hint)
		pipe.target = hint
		return
	}
	pipe.target = r.rotate(pipe, from)
	if pipe.target == 0 {
		pipe.target = from
	}
	r.rest(pipe)
}

func (r *Router) rest(pipe *pipeline) {
	if pipe.restEnds != 0 {
		return
	}
	pipe.failures++
	pipe.hops = 0
	if pipe.failures >= failuresBeforeDoubt {
		r.doubt(pipe.shard)
	}
	ends := r.now.Elapsed + r.opts.backoff(pipe.failures)
	pipe.restEnds.setBy(ends)
	r.restEnds.setBy(ends)
	r.resting = append(r.resting, pipe)
}

func (r *Router) wakePipelines() {
	r.resting = slices.DeleteFunc(r.resting, func(pipe *pipeline) bool {
		if pipe.restEnds.rang(r.now) {
			r.schedule(pipe)
			return true
		}
		r.restEnds.setBy(time.Duration(pipe.restEnds))
		return false
	})
}
