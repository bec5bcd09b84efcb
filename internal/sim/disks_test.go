package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
)

// fuse blows at one moment of many: just before or just after a write that it counts.
type fuse struct {
	left  int
	blown bool
}

// crashAt has a node crash at the given moment, from 1, among the chosen writes of the watched
// nodes. The victims crash with it.
func (s *story) crashAt(moment int, watched []*node, chosen func(j job.Job, ran bool) bool, victims ...*node) *fuse {
	f := &fuse{left: moment}
	s.calm = false // traps spring only in a storm
	for _, n := range watched {
		n.trap = func(j job.Job, ran bool) bool {
			if !writes(j) || !chosen(j, ran) {
				return false
			}
			if f.left--; f.left != 0 {
				return false
			}
			f.blown = true
			for _, victim := range victims {
				victim.cutPower()
				s.lasts(victim.start)
			}
			return true
		}
	}
	return f
}

// eachMoment plays a story for moment 1, 2 and so on, until one ends before its moment has come.
func eachMoment(t *testing.T, atLeast int, play func(moment int) (came bool)) {
	t.Helper()
	moment := 1
	for play(moment) {
		moment++
	}
	if moment <= atLeast {
		t.Fatalf("there were only %d moments to try, and should be at least %d", moment-1, atLeast)
	}
}

// concerns reports whether a job writes something for a group that is chosen.
func concerns(j job.Job, chosen func(base.GroupID) bool) bool {
	var groups []base.GroupID
	switch j := j.(type) {
	case *job.Append:
		for _, write := range j.Writes {
			groups = append(groups, write.Group)
		}
	case *job.Save:
		for _, change := range j.Changes {
			groups = append(groups, change.Group)
		}
	case *job.Install:
		groups = append(groups, j.Meta.Group)
	}
	return slices.ContainsFunc(groups, chosen)
}

func ofUsers(j job.Job, _ bool) bool {
	return concerns(j, func(group base.GroupID) bool { return group != base.ControllerGroup })
}

func boundaries(shards int) (keys []string) {
	for i := 1; i < shards; i++ {
		keys = append(keys, fmt.Sprintf("%s%04d", middle, i))
	}
	return keys
}

func TestHungSyncCostsANodeAllItsLeaderships(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		groups := s.space(boundaries(12)...)
		s.add(low)
		s.fallAsleep(groups...)

		// Only one group has anything to write. The others sleep through it.
		mend := n1.hangDisk()
		s.expect(s.add(low) == 2, "the write was lost or repeated")
		s.within("replace every leader", func() bool {
			return !slices.ContainsFunc(groups, func(group base.GroupID) bool { return s.leader(group) == nil || s.leader(group) == n1 })
		})
		s.arose(event.DiskStalled)
		s.add(high)
		mend()
	})
}

func TestPowerFailsEverywhereAtEachWriteOfAnIncrement(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		group := s.space()[0]
		// An increment is an append, a checkpoint and a truncation on each of three nodes.
		eachMoment(t, 12, func(moment int) bool {
			before := s.add(low)
			s.fallAsleep(group)
			f := s.crashAt(moment, s.nodes, ofUsers, s.nodes...)
			increment := s.startAdd(s.clients[0], low)
			s.passTimeouts(1)
			s.endFaults()
			s.expect(s.result(increment) == before+1, "the increment was lost or repeated at moment %d", moment)
			return f.blown
		})
	})
}

func TestFullDisksFailWritesPromptlyAndRecover(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		group := s.space()[0]
		fill := func(full bool, nodes ...*node) {
			for _, n := range nodes {
				n.do(n.life, func() { n.life.host.SetDiskFull(full) })
			}
			s.pass(s.tuning.Tick)
		}
		fill(true, n1)
		s.add(low)
		s.expect(s.leader(group) != n1, "the node with the full disk still leads")

		fill(true, s.nodes...)
		asked := s.now
		err := s.await(s.startAdd(s.clients[0], low))
		s.expect(errors.Is(err, calling.ErrNotApplied) && strings.Contains(err.Error(), "is full"), "with every disk full, a write returned %v", err)
		s.expect(s.now-asked < 2*s.electionTimeout(), "the error took %v", s.now-asked)
		s.expect(string(s.resultOf(s.submitRead(s.leader(group), group, low)).Value) == "1", "reads do not go on")

		fill(false, s.nodes...)
		s.expect(s.add(low) == 2, "the refused write was applied")
	})
}
