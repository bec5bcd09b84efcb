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

type laneKind uint8

const (
	commands laneKind = iota
	logReads
	linearizableReads
	leaseReads
	staleReads
	watches
	laneKinds
)

func laneOf(c *Call) laneKind {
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

// lane is a shard's calls of one kind. Each kind looks for a replica and backs off by itself, so
// that stale reads go on while commands find no leader.
type lane struct {
	shard *shard
	kind  laneKind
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

	// scheduled is set while the lane is in Router.ready or a node's blocked.
	scheduled bool
	// restEnds is set while it is in Router.resting.
	restEnds alarm
}

func (l *lane) failing() bool { return l.failures+l.hops > 0 }

// open reports whether l has a call to send and may send it. A failing lane tries one parcel at a time.
func (l *lane) open(opts *Options) bool {
	if l.queue.empty() || l.restEnds != 0 {
		return false
	}
	// A watch has a parcel to itself, so holding it back would form no batch.
	return l.parcels == 0 || !l.failing() && (l.parcels < opts.ShardParcels || l.kind == watches) && l.bytes < opts.ShardBytes
}

func (r *Router) schedule(l *lane) {
	if !l.scheduled {
		l.scheduled = true
		r.ready = append(r.ready, l)
	}
}

// dispatchAll sends all that the budgets allow, and returns when calls that gather for a busy node
// are due. Lanes that have waited for a node go first.
func (r *Router) dispatchAll() (due alarm) {
	for _, n := range r.nodes {
		n.gathering = n.calls >= r.opts.BusyCalls && r.now.Elapsed < n.sentAt+r.opts.Gather
		for len(n.blocked) > 0 && n.hasRoom(&r.opts) {
			l := n.blocked[0]
			n.blocked = n.blocked[1:]
			r.dispatch(l)
		}
	}
	for _, l := range r.ready {
		r.dispatch(l)
	}
	r.ready = emptied(r.ready)
	for _, n := range r.nodes {
		if n.gathering && len(n.blocked) > 0 {
			due.setBy(n.sentAt + r.opts.Gather)
		}
	}
	return due
}

func (r *Router) dispatch(l *lane) {
	l.scheduled = false
	for l.open(&r.opts) {
		n := r.choose(l)
		switch {
		case n == nil:
			r.rest(l)
		case n.hasRoom(&r.opts):
			r.send(l, n)
		default:
			l.scheduled = true
			n.blocked = append(n.blocked, l)
			return
		}
	}
}

// choose returns the node for l's next parcel, or nil if every replica's is down.
func (r *Router) choose(l *lane) *node {
	s := l.shard
	var nearby base.NodeID
	if l.kind == staleReads && slices.Contains(s.replicas, r.opts.Self) {
		nearby = r.opts.Self
	}
	for _, id := range [...]base.NodeID{l.target, nearby, s.leader} {
		if id != 0 && r.usable(id, s) {
			l.target = id
			return r.node(id)
		}
	}
	l.target = r.rotate(l, 0)
	if l.target != 0 {
		return r.node(l.target)
	}
	l.queue.cause = r.node(s.replicas[0]).cause
	return nil
}

// rotate returns the next usable replica's node other than not, or zero.
func (r *Router) rotate(l *lane, not base.NodeID) base.NodeID {
	for range l.shard.replicas {
		id := l.shard.replicas[l.turn%len(l.shard.replicas)]
		l.turn++
		if id != not && r.usable(id, l.shard) {
			return id
		}
	}
	return 0
}

// served records that a node ran one of l's parcels.
func (l *lane) served(by base.NodeID) {
	l.failures, l.hops, l.queue.cause = 0, 0, nil
	if l.kind == commands || l.kind == logReads {
		l.shard.ledBy(by)
	}
}

// seekLeader turns reads to the leader that an answer names. A follower serves them too, but only
// after a round trip, and the balancer hears of no load but the leader's.
func (l *lane) seekLeader(routes []*sharddpb.Route) {
	if l.kind != linearizableReads && l.kind != leaseReads {
		return
	}
	if len(routes) == 0 || base.GroupID(routes[0].GetShard().GetShard()) != l.shard.Group {
		return
	}
	if leader := base.NodeID(routes[0].GetLeader()); slices.Contains(l.shard.replicas, leader) {
		l.target = leader
	}
}

// ledBy sends the shard's lanes to leader, except those that are in the middle of their own search.
func (s *shard) ledBy(leader base.NodeID) {
	if s.leader == leader {
		return
	}
	s.leader = leader
	for i := range s.lanes {
		if l := &s.lanes[i]; !l.failing() {
			l.target = 0
		}
	}
}

// redirect turns l away from a node that did not serve it: to hint at once if that is any good,
// and otherwise to another replica after a rest.
func (r *Router) redirect(l *lane, from, hint base.NodeID) {
	s := l.shard
	if s.leader == from {
		s.leader = 0
	}
	if hint != 0 && !slices.Contains(s.replicas, hint) {
		r.doubt(s)
	}
	if hint != 0 && hint != from && l.hops < maxHops && r.usable(hint, s) {
		l.hops++
		s.ledBy(hint)
		l.target = hint
		return
	}
	l.target = r.rotate(l, from)
	if l.target == 0 {
		l.target = from
	}
	r.rest(l)
}

func (r *Router) rest(l *lane) {
	if l.restEnds != 0 {
		return
	}
	l.failures++
	l.hops = 0
	if l.failures >= failuresBeforeDoubt {
		r.doubt(l.shard)
	}
	ends := r.now.Elapsed + r.opts.backoff(l.failures)
	l.restEnds.setBy(ends)
	r.restEnds.setBy(ends)
	r.resting = append(r.resting, l)
}

func (r *Router) wakeLanes() {
	r.resting = slices.DeleteFunc(r.resting, func(l *lane) bool {
		if l.restEnds.rang(r.now) {
			r.schedule(l)
			return true
		}
		r.restEnds.setBy(time.Duration(l.restEnds))
		return false
	})
}
