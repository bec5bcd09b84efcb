package host

import (
	"cmp"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/words"
)

// A rolling update stops the next node once this one is ready, so ready must mean that this one can stand in for it.
//
// A follower cannot tell by itself how far behind it is, since heartbeats name only entries that it has. So each replica
// is given a linearizable read of nothing. That is answered once the replica has applied all that a confirmed leader had
// committed, and if the answer was prompt, the replica is about level with its leader.
//
// The node does this after each absence, and at no other time. Lag that comes with load does not make it unready, or a
// load balancer would take nodes away just when they are all needed.

const (
	// pauseTimeouts is for how many election timeouts the loop must stand still for that to count as an absence.
	pauseTimeouts = 3
	// leaderlessTimeouts is for how many election timeouts a shard with no leader is waited for. After that it is down with
	// or without this node, and must not keep clients from the others. It outlasts DNS caches that have a node's old address.
	leaderlessTimeouts = 120
	// maxReadinessReads bounds the reads that are begun in one tick, so that thousands of shards do not stall a turn.
	maxReadinessReads = 1024
)

// readiness is how far a node has come since it was last absent.
type readiness struct {
	// looked is the uptime of the last look.
	looked time.Duration
	// caughtUp stays set until the next absence. Until it is set, why says what is lacking.
	caughtUp bool
	why      *refusal.Error
	// layout is the version that the peers had when the node came back. It does not wait for later ones, which may never stop coming.
	layout uint64
	shards map[base.GroupID]*catchingUp
}

// catchingUp is one shard's part in that.
type catchingUp struct {
	reading, level bool
	// led is the last tick at which the shard was known to have a leader that could serve, or else when the wait began.
	led int
}

// Ready returns nil if the node should be sent clients, and another node may be stopped. Anyone may ask, so the reasons
// name nothing. uptime is as in Clock.
func (h *Host) Ready(uptime time.Duration) *refusal.Error {
	r := &h.readiness
	switch {
	case h.self.Leaving:
		return refusal.New(refusal.Unavailable, "the node is shutting down")
	case !h.lineage.Admitted() || !h.control.InTouch():
		return refusal.New(refusal.Unavailable, "the node is in touch with neither the controller's leader nor a majority of the nodes: see `shardctl status`")
	case h.writers.stalled:
		return refusal.New(refusal.Unavailable, "the node's disk has stopped answering")
	case h.wasPaused(uptime) || !r.caughtUp && r.why == nil:
		return refusal.New(refusal.Unavailable, "the node has been away, and has yet to see how far behind it is")
	default:
		return r.why
	}
}

func (h *Host) wasPaused(uptime time.Duration) bool {
	return uptime-h.readiness.looked > pauseTimeouts*time.Duration(h.tuning.ElectionTicks)*h.tuning.Tick
}

// TickReadiness follows each Tick of a driver that asks Ready.
func (h *Host) TickReadiness(uptime time.Duration) {
	r := &h.readiness
	absent := !h.lineage.Admitted() || !h.control.InTouch() || h.writers.stalled || h.wasPaused(uptime)
	r.looked = uptime
	switch {
	case absent:
		*r = readiness{looked: uptime}
	case !r.caughtUp:
		r.why = h.catchUp()
		if r.why == nil {
			*r = readiness{looked: uptime, caughtUp: true}
		}
	}
}

// catchUp gives a read to each replica that needs one, and returns what the node still waits for, or nil.
func (h *Host) catchUp() *refusal.Error {
	h.readiness.layout = cmp.Or(h.readiness.layout, h.control.Announced())
	if h.control.Version() < h.readiness.layout {
		return refusal.New(refusal.Unavailable, "the node has yet to get the layout that its peers have")
	}
	if !h.control.Registered() {
		return refusal.New(refusal.Unavailable, "the node has yet to find itself among the cluster's members: see `shardctl status`")
	}
	waiting, begun := 0, 0
	for id := range h.control.VotesIn() {
		c, s := h.readiness.of(id, h.env.Ticks), h.replicas.byGroup[id]
		if s != nil && s.Status().Leader.Node != 0 && !s.Blocked() {
			c.led = h.env.Ticks
		}
		if c.level || h.env.Ticks-c.led > leaderlessTimeouts*h.tuning.ElectionTicks {
			continue
		}
		waiting++
		if s.serves() && !c.reading && begun < maxReadinessReads {
			h.readNothing(s, c)
			if c.reading { // One that is refused at once must not use up the turn of the others.
				begun++
			}
		}
	}
	switch {
	case waiting > 0:
		return refusal.New(refusal.Unavailable, "the node is catching up, with %s to go: see `shardctl status`", words.Count(waiting, "replica"))
	case h.control.AwaitsRefill():
		return refusal.New(refusal.Unavailable, "the node has a new data directory, and is being refilled: see `shardctl status`")
	default:
		return nil
	}
}

func (r *readiness) of(id base.GroupID, tick int) *catchingUp {
	if r.shards == nil {
		r.shards = map[base.GroupID]*catchingUp{}
	}
	if r.shards[id] == nil {
		r.shards[id] = &catchingUp{led: tick}
	}
	return r.shards[id]
}

func (h *Host) readNothing(s *slot, c *catchingUp) {
	d, _ := s.Descriptor()
	nothing := &sharddpb.Parcel{
		Shard: uint64(d.Group), Machine: d.Space.Machine, Read: sharddpb.Read_READ_LINEARIZABLE, Queries: wire.BeginSection(nil, base.ClientID{}, 0),
	}
	asked := h.env.Ticks
	c.reading = true
	h.Submit(wire.Vetted{Parcel: nothing}, func(receipt *sharddpb.Receipt) {
		// A slow answer shows only that the replica has got to where the leader was long ago.
		c.reading, c.level = false, receipt.GetRefusal() == nil && h.env.Ticks-asked <= h.tuning.ElectionTicks
	})
}
