package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
)

// hazard arms the story with an operation that has a vice.
func (s *story) hazard(v vice, operation, key string) hazard {
	h := hazard{v, operation, key}
	s.harms.armed, s.harms.hazards = true, append(s.harms.hazards, h)
	return h
}

// harmsDone counts the times that any call has harmed any node.
func (s *story) harmsDone() (times int) {
	for _, n := range s.harms.done {
		times += n
	}
	return times
}

func (s *story) outcomeOf(h hazard) (err error) {
	s.insist("end a call", h, func(outcome error) bool { err = outcome; return true })
	return err
}

func (s *story) whole() {
	s.until("have every replica serve", func() bool {
		c := s.operator.leader()
		return c != nil && c.Status().GetFull() && int(c.Status().GetLiveNodes()) == len(s.nodes)
	})
}

// Workers share the batches of the harmful call, and the history accounts for all their calls.
func TestHarmfulCallsAreBarredAndAllElseIsServed(t *testing.T) {
	for _, v := range []vice{overflows, exits, hangs} {
		for _, operation := range []string{v.command(), v.query(), v.timer()} {
			t.Run(operation, func(t *testing.T) {
				tell(t, 3, nil, func(s *story) {
					s.space()
					s.think = 300 * time.Millisecond
					s.startWorkers()
					h := s.hazard(v, operation, keyName(0))
					s.expectBar(h)
					s.whole()
					notes := strings.Join(s.operator.leader().Status().GetNotes(), "\n")
					s.expect(strings.Contains(notes, operation+` on key "" of space "tallies" is barred`), "the notes are %q", notes)
					s.expect(s.harmsDone() <= len(s.nodes), "it did harm %d times", s.harmsDone())
					if v == hangs {
						s.expect(s.reached[crashed] == 0, "a node was restarted")
					}
					s.finishHarms()
				})
			})
		}
	}
}

func TestFatalCallSparesTheThirdNode(t *testing.T) {
	tell(t, 5, nil, func(s *story) {
		s.createSpace(5)
		s.harms.restartAfter = 5 * time.Second
		s.expect(isBarred(s.outcomeOf(s.hazard(exits, exits.command(), low))), "the call was not barred")
		s.expect(s.harmsDone() == 2, "%d nodes died", s.harmsDone())
	})
}

func TestFatalTimerOnALoneNodeIsBarredAcrossRestarts(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		s.createSpace(1)
		s.expectBar(s.hazard(exits, exits.timer(), low))
		s.expect(s.harmsDone() == 2, "the node died %d times", s.harmsDone())
		// The timer is due when the node starts, and the layout is slow to come.
		n := s.nodes[0]
		s.passTimeouts(1)
		n.kill()
		s.pass(10 * time.Second)
		n.delays = func(j job.Job) bool { return j.Pool() == job.Control }
		n.start()
		s.add(low)
		s.expect(s.harmsDone() == 2, "the node forgot the bar")
		n.delays = nil
		s.finishHarms()
	})
}

func TestFatalCallIsBarredWithoutTheController(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		s.add(low)
		s.hold(func(p packet) bool { return p.Group == base.ControllerGroup })
		s.passTimeouts(3)
		s.harms.restartAfter = time.Millisecond
		h := s.hazard(exits, exits.command(), low)
		s.insist("have the call refused", h, isBarred)
		s.expect(s.harmsDone() == 2, "nodes died %d times", s.harmsDone())
		s.rules = nil
		s.finishHarms()
	})
}

// The node that crashed warns one peer, and is never heard from again.
func TestBarOfALostNodeIsRecordedAndCanBeLifted(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		controller, lost, witness := s.three()
		s.lead(base.ControllerGroup, controller)
		s.lead(group, lost)
		s.hold(func(p packet) bool { return p.from == lost && p.to == controller && p.note.GetIncidents() != nil })
		s.harms.restartAfter = time.Millisecond
		h := s.hazard(overflows, overflows.command(), low)
		s.tempt(h, func(error) {})
		s.until("warn a peer", func() bool { return len(witness.bars()) > 0 })
		s.expect(s.harmsDone() == 1, "nodes died %d times", s.harmsDone())
		mend := s.cutOff(lost)
		s.until("record the bar", func() bool { return len(witness.bars()) > 0 && witness.bars()[0].GetId() != 0 })
		mend()
		s.finishHarms()
	})
}

func TestUnprovenBarLapsesAndComesBackLonger(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		h := s.hazard(exits, exits.command(), low)
		s.expectBar(h)
		s.pass(time.Minute)
		s.expect(s.noBars(), "the bar has not lapsed")
		s.expectBar(h)
		s.pass(90 * time.Second)
		s.expect(isBarred(s.outcomeOf(h)), "the second bar lasted no longer than the first")
		s.finishHarms()
	})
}

// Each hang takes the leader's state, of which some is only in the log and the write-back layer.
func TestHandlerThatHangsOnSeveralKeysLeavesTheShardWhole(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.CheckpointTicks = 1000 }, func(s *story) {
		s.space()
		for i := range 4 {
			s.expect(s.add(low) == i+1, "a write was lost")
			s.expectBar(s.hazard(hangs, hangs.command(), keyName(i)))
			s.whole()
		}
		s.expect(s.reached[event.ReplicaReloaded] >= 4 && s.reached[crashed] == 0, "the replicas did not come back by themselves")
	})
}

func TestHandlerThatReturnsTooLateHasNoEffectAndItsBarLapses(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		s.createSpace(1)
		s.harms.dawdle = []int{14}
		innocent := s.startAdd(s.clients[0], low)
		s.expect(isBarred(s.outcomeOf(s.hazard(dawdles, dawdles.command(), low))), "the call was not barred")
		s.expect(s.result(innocent) == 1 && s.add(low) == 2, "the innocent call did not run once")
		s.passTimeouts(6)
		s.arose(abandonedJobReturned)
		s.expect(s.add(low) == 3, "the late job undid a write")
		s.pass(time.Minute)
		s.expect(s.noBars(), "the bar has not lapsed")
	})
}

// The job and the reload each hold a state then, and only one may be used.
func TestHandlerThatReturnsDuringTheReloadIsStillGivenUpOn(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		shard, n := s.createSpace(1)[0], s.nodes[0]
		s.add(low)
		s.harms.dawdle = []int{14}
		n.delays = func(j job.Job) bool { _, reloads := j.(*job.Reload); return reloads }
		s.tempt(s.hazard(dawdles, dawdles.command(), low), func(error) {})
		s.until("have the handler return", func() bool { return s.reached[abandonedJobReturned] > 0 })
		s.passTimeouts(1)
		s.expect(s.status(n, shard).GetProblem() != "", "the replica took the abandoned state back while its disk was being read")
		n.delays = nil
		s.expect(s.add(low) == 2, "a write was lost")
	})
}

func TestFatalEntryParksItsReplicasUntilTheBuildIsMended(t *testing.T) {
	for _, v := range []vice{overflows, exits} {
		t.Run(string(v), func(t *testing.T) {
			tellWith(t, 3, func(p *plan) { p.firstFormat = base.ClusterV1 }, func(s *story) {
				groups := s.space(middle)
				s.harms.inEntries = true
				s.tempt(s.hazard(v, v.command(), low), func(error) {})
				s.until("park every replica", func() bool {
					for _, n := range s.nodes {
						if problem := s.status(n, groups[0]).GetProblem(); !strings.Contains(problem, `holds operation `+v.command()+` on key "ka1"`) {
							return false
						}
					}
					return true
				})
				harms := s.harmsDone()
				s.restart(s.nodes...)
				s.pass(5 * time.Minute)
				s.add(high)
				s.expect(s.harmsDone() == harms, "the entry was run again")
				s.deployMendedBuild()
				s.add(low)
			})
		})
	}
}
