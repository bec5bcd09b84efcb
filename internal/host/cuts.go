package host

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/cut"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// A hold outlasts its coordinator by holdTimeouts election timeouts, doubled for each attempt that has failed.
	holdTimeouts     = 2
	maxHoldDoublings = 3
)

// cuts is the cuts that a node coordinates, and those that it has a part in.
type cuts struct {
	led   []*ledCut
	parts []*cutPart
}

// ledCut is a request for a cut, and the present attempt at it.
type ledCut struct {
	*cut.Coordinator
	wanted   []base.SpaceID
	patience int
	// gone has the spaces that had been dropped when the attempt began. No lock can depend on their records.
	gone []base.SpaceID
	// reply is nil once it has been called.
	reply func(*sharddpb.CutResponse, *refusal.Error)
}

// Cut has every replica of some spaces keep a view, all of one moment. It calls reply once. Busy means that another
// attempt may succeed.
func (h *Host) Cut(request *sharddpb.CutRequest, reply func(*sharddpb.CutResponse, *refusal.Error)) {
	if h.control.ClusterVersion() < base.ClusterV2 {
		reply(nil, refusal.New(refusal.Unavailable, "node %s has not heard that the cluster is at version %d", h.env.Name, base.ClusterV2))
		return
	}
	c := &ledCut{patience: holdTimeouts << min(request.GetAttempt(), maxHoldDoublings), reply: reply}
	for _, id := range request.GetSpaces() {
		if base.SpaceID(id) != base.ControllerSpace {
			c.wanted = append(c.wanted, base.SpaceID(id))
		}
	}
	h.cuts.led = append(h.cuts.led, c)
	h.attemptCut(c, c.wanted)
}

// attemptCut starts afresh, on those of the spaces that have not been dropped.
func (h *Host) attemptCut(c *ledCut, spaces []base.SpaceID) {
	if c.Coordinator != nil {
		h.KeepCut(c.ID(), true)
	}
	for _, id := range spaces {
		if h.control.Dropped(id) {
			c.gone = append(c.gone, id)
		}
	}
	c.Coordinator = cut.New(base.CutID(h.env.Raft.Rand.Uint64()|1), slices.DeleteFunc(slices.Clone(spaces), c.isGone), c.patience)
	h.advanceCut(c)
}

// advanceCut tells every node the attempt's step, and answers the request if that was the last.
func (h *Host) advanceCut(c *ledCut) {
	h.askAll(c.Ask())
	if !c.Counts() {
		return
	}
	result, lacking := c.Result(c.wanted)
	if lacking := slices.DeleteFunc(lacking, c.isGone); len(lacking) > 0 {
		h.env.Logger.Debug(string(event.CutWidened))
		h.attemptCut(c, append(c.Spaces(), lacking...))
		return
	}
	result.KeepEveryUs = uint64((time.Duration(h.tuning.ElectionTicks) * h.tuning.Tick * viewTimeouts / 10).Microseconds())
	c.answer(result, nil)
}

func (c *ledCut) isGone(id base.SpaceID) bool { return slices.Contains(c.gone, id) }

func (c *ledCut) answer(result *sharddpb.CutResponse, why *refusal.Error) {
	reply := c.reply
	c.reply = nil
	reply(result, why)
}

func (h *Host) askAll(ask *pb.CutAsk) {
	note := &pb.Note{Body: &pb.Note_CutAsk{CutAsk: ask}}
	h.note(h.env.Node, note)
	for _, p := range h.peers.inOrder {
		h.note(p.id, note)
	}
}

// KeepCut tells every node to renew a cut's views, or to let go of all that it has for the cut.
func (h *Host) KeepCut(id base.CutID, end bool) {
	ask := &pb.CutAsk{Cut: uint64(id), Step: pb.CutAsk_STEP_KEEP}
	if end {
		ask.Step = pb.CutAsk_STEP_END
	}
	h.askAll(ask)
}

func (h *Host) cutAnswered(answer *pb.CutAnswer) {
	for _, c := range h.cuts.led {
		if c.reply != nil && c.ID() == base.CutID(answer.GetCut()) && c.Answered(answer) {
			h.advanceCut(c)
		}
	}
}

func (h *Host) tickCuts() {
	h.expireViews(h.env.Ticks)
	h.cuts.led = slices.DeleteFunc(h.cuts.led, func(c *ledCut) bool {
		if c.reply == nil {
			return true
		}
		// A cut may have widened to a space that its caller is not to know of.
		name := func(id base.SpaceID) string {
			if !slices.Contains(c.wanted, id) {
				return "(another, which shares a transaction)"
			}
			return knownSpaces{h}.Name(id)
		}
		switch why := c.Tick(h.tuning.ElectionTicks, name); {
		case slices.ContainsFunc(c.Spaces(), h.control.Dropped):
			h.attemptCut(c, c.Spaces())
		case why != "":
			h.KeepCut(c.ID(), true)
			c.answer(nil, refusal.New(refusal.Busy, "the shards could not all be held at one moment: %s", why))
		default:
			h.askAll(c.Ask())
		}
		return c.reply == nil
	})
}
