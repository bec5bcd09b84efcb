package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Hold is a shard's part in a cut: from the hold's entry until its release, the shard's keys and its span stay as they
// are. A hold that lapses, or that an entry of commands breaks, leaves the zero value. So one that shows as released
// was in force all that time.
type Hold struct {
	Cut      base.CutID
	Index    base.Index
	Released bool
}

func holdOf(p *pb.Held) Hold {
	return Hold{base.CutID(p.GetCut()), base.Index(p.GetIndex()), p.GetReleased()}
}

func (h Hold) proto() *pb.Held {
	if h.Cut == 0 {
		return nil
	}
	return &pb.Held{Cut: uint64(h.Cut), Index: uint64(h.Index), Released: h.Released}
}

// Held reports whether a hold is in force.
func (m Meta) Held() bool { return m.Hold.Cut != 0 && !m.Hold.Released }

// CanHold reports whether a hold for that cut would have an effect on the shard.
func (m Meta) CanHold(cut base.CutID) bool {
	return cut != 0 && cut != m.Hold.Cut && m.TakesHolds()
}

// TakesHolds reports whether a hold for a new cut would.
func (m Meta) TakesHolds() bool {
	return !m.Held() && !m.Merging() && !m.Loading.Closed && m.Format >= base.ClusterV2
}

// hold applies a hold's entry, and reports whether it has taken effect.
func (m *Meta) hold(cut base.CutID) bool {
	if !m.CanHold(cut) {
		return false
	}
	m.Hold = Hold{Cut: cut, Index: m.Applied.Index}
	return true
}

func (m *Meta) release(release *pb.Release) {
	switch {
	case !m.Held() || m.Hold.Cut != base.CutID(release.GetCut()):
	case release.GetLapsed():
		m.Hold = Hold{}
	default:
		m.Hold.Released = true
	}
}

// breakHold comes before every entry of commands. A leader proposes none in a hold that it knows of, but a new leader
// of an FSM may not know yet.
func (m *Meta) breakHold() {
	if m.Held() {
		m.Hold = Hold{}
	}
}

// CanSeal reports whether a seal would have an effect on the shard. Nothing may change a shard that is part of a merge.
func (m Meta) CanSeal() bool { return !m.Sealed && !m.Merging() && m.RunsOnce() }
