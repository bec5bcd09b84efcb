package host

import (
	"cmp"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
)

// alarms holds the replicas that wait for a time on the wall clock, soonest first. Until that time comes, a
// tick costs only one look at the first of them.
type alarms struct {
	slots *btree.BTreeG[*slot]
	// ticked is set from a tick until the next Flush, which knows the time.
	ticked bool
}

func newAlarms() alarms {
	return alarms{slots: btree.NewG(treeDegree, func(a, b *slot) bool {
		return cmp.Or(cmp.Compare(a.alarm, b.alarm), cmp.Compare(a.Group(), b.Group())) < 0
	})}
}

// set lists a replica under its present alarm. It must follow every change to the replica.
func (as *alarms) set(s *slot) {
	if alarm := s.Alarm(); alarm != s.alarm {
		as.slots.Delete(s)
		s.alarm = alarm
		if alarm != 0 {
			as.slots.ReplaceOrInsert(s)
		}
	}
}

// NextAlarm returns the earliest time on the wall clock that a replica waits for, or false if none does.
func (h *Host) NextAlarm() (base.Time, bool) {
	first, found := h.alarms.slots.Min()
	if !found {
		return 0, false
	}
	return first.alarm, true
}

func (h *Host) ringAlarms() {
	if !h.alarms.ticked {
		return
	}
	h.alarms.ticked = false
	for s := range h.alarms.slots.Ascend {
		if s.alarm > h.env.Now {
			break
		}
		h.touch(s).Ring()
	}
}
