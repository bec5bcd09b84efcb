package host

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/courier"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// A host calls shards as a client does, with a router of its own, to run the errands of the shards that it leads. Its
// parcels and their receipts travel as notes. A note may be lost or repeated, which a client's stream never allows, but
// no harm comes of that: every built-in command that only nodes call can be repeated, and is retried until it has worked.

// errands is that router, and the errands that are on it.
type errands struct {
	// router is nil until it is first needed.
	router  *route.Router
	courier courier.Courier
	effects route.Effects
	runs    []errandRun
	// stirred is set if the router has had an event since its last Flush, and wake is when it next needs one anyway.
	stirred bool
	wake    time.Duration
	// ticked is set from a tick until the runs have been reviewed.
	ticked bool
}

type errandRun struct {
	*courier.Run
	group base.GroupID
	of    *agenda.Agenda
}

var errDisconnected = errors.New("the connection to its node broke")

// routing returns the router, ready for an event.
func (h *Host) routing() *route.Router {
	e := &h.errands
	if e.router == nil {
		timeout := time.Duration(h.tuning.ElectionTicks) * h.tuning.Tick
		options := route.DefaultOptions(h.env.Raft.Rand)
		options.Endpoints, options.Self = 1, h.env.Node
		options.Silence, options.MaxSilence, options.LocateTimeout = timeout, 4*timeout, timeout
		options.MinBackoff, options.MaxBackoff = h.tuning.Tick/2, 2*h.tuning.Tick // A host is sure of a turn only at each tick.
		// These parcels count against no budget of the node that they reach, so each peer gets to send little.
		options.NodeBytes = 2 << 20
		// IDs start from the boot, so that a late receipt for the last process matches nothing.
		options.FirstID = h.boot << 40
		e.router = route.New(options)
		e.courier = courier.Courier{Calls: hostCalls{h}, Spaces: knownSpaces{h}, Reviewed: true}
	}
	e.stirred = true
	e.router.Tick(route.Clock{Wall: h.env.Now, Elapsed: h.env.Raft.Uptime})
	return e.router
}

// hostCalls is the route.Starter of a host.
type hostCalls struct{ h *Host }

func (c hostCalls) Start(call *route.Call)                 { c.h.routing().Start(call) }
func (c hostCalls) Abandon(call *route.Call, reason error) { c.h.routing().Abandon(call, reason) }

// Calls returns the way to call shards as this node, which may use the built-in operations that clients may not.
// Each call's Notify is called during a Flush.
func (h *Host) Calls() route.Starter { return hostCalls{h} }

// Obstacle returns what holds up one of those calls, if anything does.
func (h *Host) Obstacle(call *route.Call) error { return h.routing().Obstacle(call) }

// flushErrands starts the errands that replicas have asked for, and acts on what has become of the others.
func (h *Host) flushErrands() {
	e := &h.errands
	for _, asked := range h.env.Out.Errands {
		h.routing()
		h.startErrands(asked)
	}
	h.env.Out.Errands = nil
	if e.ticked {
		e.ticked = false
		h.reviewErrands()
	}
	for e.stirred || e.wake != 0 && e.wake <= h.env.Raft.Uptime {
		router := h.routing()
		e.stirred = false
		router.Flush(&e.effects)
		e.wake = 0
		h.carryOut(&e.effects)
		if e.effects.Wake > h.env.Raft.Uptime {
			e.wake = e.effects.Wake
		} else if e.effects.Wake != 0 {
			e.wake = h.env.Raft.Uptime + 1
		}
	}
}

func (h *Host) startErrands(asked group.Errands) {
	ended := func(ending agenda.Ending) {
		if s := h.replicas.byGroup[asked.Group]; s != nil {
			h.touch(s).ErrandEnded(asked.Of, ending)
		}
	}
	for _, errand := range asked.Due {
		h.errands.runs = append(h.errands.runs, errandRun{h.errands.courier.Start(errand, ended), asked.Group, asked.Of})
	}
}

// reviewErrands forgets those that have ended, and cancels those that their shard's leader here no longer waits for.
func (h *Host) reviewErrands() {
	h.errands.runs = slices.DeleteFunc(h.errands.runs, func(run errandRun) bool {
		if s := h.replicas.byGroup[run.group]; s == nil || !s.WantsErrands(run.of) {
			run.Cancel()
		}
		run.Review()
		return run.Over()
	})
}

func (h *Host) carryOut(effects *route.Effects) {
	for _, send := range effects.Sends {
		h.note(send.Node, &pb.Note{Body: &pb.Note_Parcel{Parcel: send.Parcel}})
	}
	for _, hangup := range effects.Hangups {
		h.routing().Broken(hangup.Node, hangup.Cause)
	}
	for _, locate := range effects.Locates {
		h.answerLocate(locate)
	}
	for _, call := range effects.Finished {
		call.Notify()
	}
}

// answerLocate answers from this node's own knowledge, whichever node the router would ask. The router also asks in
// order to see whether a node is up.
func (h *Host) answerLocate(locate route.Locate) {
	if locate.Node != 0 && !h.condition(locate.Node).Live {
		h.routing().LocateFailed(locate.ID, fmt.Errorf("node %s is down", h.control.NodeName(locate.Node)))
	} else if answer, why := h.Locate(locate.Request); why != nil {
		h.routing().LocateFailed(locate.ID, why)
	} else {
		h.routing().Located(locate.ID, answer)
	}
}

// serveParcel takes a parcel from a node's router.
func (h *Host) serveParcel(from base.NodeID, parcel *sharddpb.Parcel) {
	reply := func(receipt *sharddpb.Receipt) { h.note(from, &pb.Note{Body: &pb.Note_Receipt{Receipt: receipt}}) }
	if vetted, why := h.vetFrom(parcel, aNode); why != nil {
		reply(&sharddpb.Receipt{Id: parcel.GetId(), Refusal: why.Refusal})
	} else {
		h.Submit(vetted, reply)
	}
}

// resendTo has the parcels sent again that may have been lost on their way to a node, or whose receipts may have been.
func (h *Host) resendTo(node base.NodeID) {
	if h.errands.router != nil {
		h.routing().Broken(node, errDisconnected)
	}
}

// routeAround has the parcels for a dead node sent to its shards' other replicas.
func (h *Host) routeAround(node base.NodeID) {
	if h.errands.router != nil {
		h.routing().Died(node, errDisconnected)
	}
}

// knownSpaces is the courier.Spaces of a host.
type knownSpaces struct{ h *Host }

func (k knownSpaces) Dropped(id base.SpaceID) bool { return k.h.control.Dropped(id) }

// Name falls back on the node's replicas, since a node that has just started may have no copy of the layout.
func (k knownSpaces) Name(id base.SpaceID) string {
	if space, known := k.h.control.SpaceByID(id); known {
		return space.Name
	}
	if s := k.h.replicas.firstAfter(id - 1); s != nil && s.claim.Space.ID == id {
		return s.claim.Space.Name
	}
	return ""
}
