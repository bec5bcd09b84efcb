package host

import (
	"math"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// This is a node's part in cuts, whoever coordinates them: it has the shards that it leads held and released.

// idleWindow is how many idle shards may be on their way through a step at once. Each wakes and syncs, and thousands
// together would hold up the busy ones.
const idleWindow = 128

// cutPart is this node's work for one cut.
type cutPart struct {
	id base.CutID
	// ask is the latest, which came from a node at a tick. It is nil if only a log has told of the cut.
	ask   *pb.CutAsk
	from  base.NodeID
	heard int
	// early has the shards that were held before the others, because they were idle.
	early map[base.GroupID]bool
	step  cutStep
	views cutViews
}

// cutStep is how far a node has got with the step that it was last asked for.
type cutStep struct {
	// listed has the epoch at which each shard was put on one of the lists.
	listed     map[base.GroupID]base.Epoch
	busy, idle []*slot
	// storing has the replicas, leaders or not, that were asked for a checkpoint and have yet to finish it.
	storing []storing
	// answers has those of the shards that have taken the step, of which the first sent have been sent.
	answers []*pb.CutShard
	sent    int
}

type storing struct {
	*slot
	index base.Index
}

// cutPart returns the work for a cut, which it begins if need be.
func (h *Host) cutPart(id base.CutID) *cutPart {
	i := slices.IndexFunc(h.cuts.parts, func(p *cutPart) bool { return p.id == id })
	if i < 0 {
		i, h.cuts.parts = len(h.cuts.parts), append(h.cuts.parts, &cutPart{id: id, early: map[base.GroupID]bool{}})
		h.renewViews(h.cuts.parts[i])
	}
	return h.cuts.parts[i]
}

// cutting reports whether the holds for a cut are still wanted.
func (h *Host) cutting(id base.CutID) bool {
	return slices.ContainsFunc(h.cuts.parts, func(p *cutPart) bool { return p.id == id && h.underWay(p) })
}

func (h *Host) underWay(p *cutPart) bool {
	return p.ask != nil && p.ask.GetStep() < pb.CutAsk_STEP_KEEP && h.env.Ticks-p.heard <= int(p.ask.GetPatience())*h.tuning.ElectionTicks
}

func (h *Host) cutAsked(from base.NodeID, ask *pb.CutAsk) {
	p := h.cutPart(base.CutID(ask.GetCut()))
	if ask.GetStep() < p.ask.GetStep() {
		return
	}
	fresh := ask.GetStep() > p.ask.GetStep()
	p.ask, p.from, p.heard, p.step.sent = ask, from, h.env.Ticks, 0
	h.renewViews(p)
	if fresh {
		p.step = cutStep{listed: map[base.GroupID]base.Epoch{}}
	}
	switch {
	case ask.GetStep() == pb.CutAsk_STEP_END:
		h.closeViews(p)
	case h.underWay(p):
		h.listShards(p, fresh)
	}
}

// listShards adds to a step the shards that this node has come to lead since it last looked.
func (h *Host) listShards(p *cutPart, fresh bool) {
	step, asked := &p.step, p.ask.GetStep()
	for _, space := range p.ask.GetSpaces() {
		h.replicas.bySpan.AscendRange(at(base.SpaceID(space), ""), at(base.SpaceID(space)+1, ""), func(s *slot) bool {
			if !s.serves() {
				return true
			}
			if fresh && asked == pb.CutAsk_STEP_PREPARE {
				if index := s.CheckpointSoon(); !s.Stored(index) {
					step.storing = append(step.storing, storing{h.touch(s), index})
				}
			}
			if !s.Leads() || step.listed[s.Group()] == s.claim.Epoch || asked == pb.CutAsk_STEP_HOLD && p.early[s.Group()] {
				return true
			}
			step.listed[s.Group()] = s.claim.Epoch
			if s.Busy() || asked != pb.CutAsk_STEP_PREPARE && !p.early[s.Group()] {
				step.busy = append(step.busy, s)
			} else {
				step.idle = append(step.idle, s)
			}
			return true
		})
	}
}

// flushHolds takes every cut's step as far as it can go now. Idle shards are held first and released last.
func (h *Host) flushHolds() {
	for _, p := range h.cuts.parts {
		if !h.underWay(p) {
			continue
		}
		step := &p.step
		step.storing = slices.DeleteFunc(step.storing, func(s storing) bool { return s.Stored(s.index) })
		step.busy = h.stepShards(p, step.busy, math.MaxInt, false)
		if len(step.busy) == 0 || p.ask.GetStep() == pb.CutAsk_STEP_PREPARE {
			step.idle = h.stepShards(p, step.idle, idleWindow, true)
		}
		for shards := range slices.Chunk(step.answers[step.sent:], maxReports) {
			answer := &pb.CutAnswer{Cut: uint64(p.id), Step: p.ask.GetStep(), Shards: shards}
			h.note(p.from, &pb.Note{Body: &pb.Note_CutAnswer{CutAnswer: answer}})
		}
		step.sent = len(step.answers)
	}
}

// stepShards has shards take the step, until window of them are still on their way. It returns those that are left.
func (h *Host) stepShards(p *cutPart, slots []*slot, window int, idle bool) []*slot {
	waiting := 0
	for i := 0; i < len(slots) && waiting < window; i++ {
		if h.stepShard(p, slots[i], idle) {
			// The first that waits takes its place, so that the list shrinks from the front.
			slots[i], slots = slots[0], slots[1:]
			i--
		} else {
			waiting++
		}
	}
	return slots
}

// stepShard reports whether there is no more to do for the shard.
func (h *Host) stepShard(p *cutPart, s *slot, idle bool) bool {
	var answer *pb.CutShard
	lost, last := false, s.Status().Last
	switch asked := p.ask.GetStep(); {
	case !h.holds(s) || !s.Leads():
		lost = true
	case asked == pb.CutAsk_STEP_SURVEY && s.CouldHold():
		answer = s.CutShard()
	case asked == pb.CutAsk_STEP_SURVEY:
	case asked == pb.CutAsk_STEP_RELEASE:
		answer, lost = s.ReleaseHold(p.id)
	case asked == pb.CutAsk_STEP_HOLD || idle:
		answer = s.Hold(p.id)
		p.early[s.Group()] = idle && answer != nil
	case len(p.step.storing) == 0:
		answer = s.CutShard()
	}
	if s.Status().Last != last {
		h.touch(s)
	}
	if answer != nil {
		p.step.answers = append(p.step.answers, answer)
	} else if lost {
		delete(p.step.listed, s.Group())
	}
	return answer != nil || lost
}
