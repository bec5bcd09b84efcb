package sim

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/route"
)

// errand makes a call on the first errand key, and returns its result.
func (s *story) errand(op string, argument int) int {
	result := -1
	s.clients[0].insist(errand(route.Command, op, 0, argument), func(n int) { result = n })
	s.until("finish "+op, func() bool { return result >= 0 })
	return result
}

func TestWaitFollowsItsKey(t *testing.T) {
	for name, upset := range map[string]func(s *story, group base.GroupID){
		"split":    func(s *story, group base.GroupID) { s.succeeds(s.split(group, errandKey(0))) },
		"merge":    func(s *story, _ base.GroupID) { s.succeeds(s.merge(s.shards()[0])) },
		"transfer": func(s *story, group base.GroupID) { s.succeeds(s.transfer(group, s.nodes[1])) },
		"move":     func(s *story, group base.GroupID) { s.succeeds(s.move(group, s.nodes[1:]...)) },
		"restart":  func(s *story, _ base.GroupID) { s.restart(s.nodes[0]) },
		"silence": func(s *story, group base.GroupID) {
			n, l := s.nodes[0], s.nodes[0].life
			l.pauses++
			s.cures = append(s.cures, &cure{end: func() { n.resume(l) }})
			s.until("elect another", func() bool { return s.leader(group) != n })
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, 4, nil, func(s *story) {
				group := s.space("b")[1]
				s.succeeds(s.move(group, s.nodes[:3]...))
				s.lead(group, s.nodes[0])
				woken := 0
				for _, request := range []route.Request{errand(route.Command, opFollow, 0, 0), errand(route.Query, opPeek, 0, 0)} {
					s.clients[1].ask(request, forever, func(count int, _ error) { woken += count })
				}
				s.fallAsleep(group)
				upset(s, group)
				s.expect(woken == 0, "a call stopped waiting too early")
				s.errand(opGive, 1)
				s.until("wake both calls", func() bool { return woken == 2 })
			})
		})
	}
}

func TestWaitsAndTimersCostNothingUntilDue(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		s.errand(opArm, int(time.Minute.Milliseconds()))
		fired := false
		s.clients[1].insist(errand(route.Query, opAwait, 0, int(forever.Milliseconds())), func(int) { fired = true })
		s.pass(30 * time.Second)

		talk, jobs := s.watch(func(p packet) bool { return p.Group == group }), 0
		for _, n := range s.nodes {
			n.delays = func(job.Job) bool { jobs++; return false }
		}
		s.pass(20 * time.Second)
		s.expect(len(talk.caught) == 0 && jobs == 0 && !fired, "waiting cost %d messages and %d jobs", len(talk.caught), jobs)
		s.pass(20 * time.Second)
		s.expect(fired, "the timer did not end the wait")
		s.arose(event.TimerWokeShard)
	})
}

func TestTimerFiresAfterItsSleepingLeaderIsLost(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		s.errand(opArm, int(10*time.Second.Milliseconds()))
		s.fallAsleep(group)
		mend := s.cutOff(s.leader(group))
		s.pass(12 * time.Second)
		s.arose(timerFired)
		mend()
	})
}

func TestAbandonedWaitIsNotAppliedAndIsLetGo(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		var errs []error
		s.clients[0].ask(errand(route.Command, opFollow, 0, 0), time.Second, func(_ int, err error) { errs = append(errs, err) })
		s.passTimeouts(10)
		s.expect(slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, calling.ErrNotApplied) }), "the call ended with %v", errs)
		s.arose(event.WatchCancelled)
	})
}
