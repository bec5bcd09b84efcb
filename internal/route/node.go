package route

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// sweepsPerTimeout sets how late a timeout may be noticed. Sweeping spares each parcel a timer.
	sweepsPerTimeout = 8
	// parcelPatience is how many times its node's patience one parcel may take while the node
	// answers others. Such a node is busy, not gone, and a repeat would only add to its load.
	parcelPatience = 4
	// latencyMargin is how many times a node's recent latency it may stay silent.
	latencyMargin = 4
	// patienceDecay is the number of quick answers over which a slow one is mostly forgotten.
	patienceDecay = 16
)

// node is the router's view of one node, and of the stream to it.
type node struct {
	id   base.NodeID
	name string

	// parcels and bytes are what is in flight. blocked holds the pipelines that wait for room.
	parcels, bytes int
	blocked        []*pipeline

	// held counts the watches that it holds, and watchedBy is the pipeline of the latest.
	held      int
	watchedBy *pipeline
	// breaks counts the streams to it that have ended.
	breaks int

	// quietSince is when the node last answered a parcel, or had none to answer.
	quietSince time.Duration
	// patience is how long it may stay quiet.
	patience time.Duration

	// cause is set while the node is down. It then gets no parcels until it has answered a locate,
	// so hints that name a dead leader cost nothing, and a swamped node is not sent its load again.
	cause error
	// probing is set while such a locate is out. The next may go at probeAt.
	probing bool
	probeAt time.Duration
	probes  int
}

func (n *node) String() string {
	if n.name == "" {
		return fmt.Sprintf("node %d", n.id)
	}
	return fmt.Sprintf("node %q", n.name)
}

func (n *node) down() bool { return n.cause != nil }

func (n *node) hasRoom(opts *Options) bool {
	return n.parcels < opts.NodeParcels && n.bytes < opts.NodeBytes
}

// took fits the node's patience to how long it took to serve a parcel.
func (n *node) took(latency time.Duration, opts *Options) {
	fit := min(max(latencyMargin*latency, opts.Silence), opts.MaxSilence)
	n.patience = max(fit, n.patience-(n.patience-fit)/patienceDecay)
}

// Meet tells the router of one of the cluster's nodes, which it may then ask where keys are.
func (r *Router) Meet(met *sharddpb.Node) {
	if id := base.NodeID(met.GetId()); id != 0 {
		r.node(id).name = met.GetName()
	}
}

// node returns the entry for id, which it makes if need be.
func (r *Router) node(id base.NodeID) *node {
	n := r.nodeByID[id]
	if n == nil {
		n = &node{id: id, patience: r.opts.Silence}
		r.nodeByID[id] = n
		r.nodes = append(r.nodes, n)
	}
	return n
}

// usable reports whether a node may be sent parcels for s. If not, it finds out whether that has changed.
func (r *Router) usable(id base.NodeID, s *shard) bool {
	n := r.node(id)
	if n.down() && !n.probing && r.now.Elapsed >= n.probeAt {
		r.probe(n, s)
	}
	return !n.down()
}

// Broken reports that the stream to a node has ended. Any parcel that it has not answered may have run.
func (r *Router) Broken(id base.NodeID, cause error) {
	for _, p := range r.inFlight(func(p *parcel) bool { return p.node.id == id }) {
		r.suspect(p, cause)
		r.giveUp(p, cause)
	}
	r.rewatch(r.node(id), cause)
}

// Unsent reports that the stream to a node could not be opened. The driver vouches that no parcel
// for that node since its last Broken or Unsent has left, or ever will.
func (r *Router) Unsent(id base.NodeID, cause error) {
	r.node(id).cause = cause
	for _, p := range r.inFlight(func(p *parcel) bool { return p.node.id == id }) {
		r.land(p)
		r.bounce(p, cause, 0)
	}
}

// Died reports that a node's process has ended. It is sent nothing more until it is known to be back.
func (r *Router) Died(id base.NodeID, cause error) {
	r.Broken(id, cause)
	r.node(id).cause = cause
}

func (r *Router) giveUp(p *parcel, cause error) {
	r.land(p)
	p.mayHaveRun()
	r.bounce(p, cause, 0)
}

// inFlight returns the parcels that match, latest first: retries go to the front of their queue.
func (r *Router) inFlight(match func(*parcel) bool) []*parcel {
	var matched []*parcel
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(r.parcels))) {
		if p := r.parcels[id]; match(p) {
			matched = append(matched, p)
		}
	}
	return matched
}

// sweep times out silent nodes, forgotten parcels and locates. Each timeout doubles the next one
// on that node, so that a node which is only slow gets to finish.
func (r *Router) sweep() {
	now := r.now.Elapsed
	for _, n := range r.nodes {
		if n.parcels > 0 && now-n.quietSince >= n.patience {
			n.cause = refusal.New(refusal.Unavailable, "%s answered nothing for %s", n, n.patience.Round(time.Millisecond))
			n.quietSince, n.patience = now, min(2*n.patience, r.opts.MaxSilence)
			r.out.Hangups = append(r.out.Hangups, Hangup{Node: n.id, Cause: n.cause})
		}
		r.sound(n)
	}
	overdue := func(p *parcel) bool { return now-p.sent >= parcelPatience*p.node.patience }
	for _, p := range r.inFlight(overdue) {
		waited := now - p.sent
		p.node.patience = max(p.node.patience, min(2*waited/parcelPatience, r.opts.MaxSilence))
		if c := p.calls[0]; c != nil && c.wait != nil {
			r.cancelWatch(c) // The node may yet take the watch, and would hold it for nobody.
		}
		r.giveUp(p, refusal.New(refusal.Unavailable, "%s did not answer for %s within %s",
			p.node, p.pipeline.shard, waited.Round(time.Millisecond)))
	}
	r.sweepLocates()
}
