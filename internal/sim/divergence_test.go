package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// opWhim stores what a node's build pleases, and opWhimLater has timerWhim do that.
	opWhim, opWhimLater, timerWhim = "whim", "whim-later", "late-whim"
	// These keys are outside the history. The first is below middle, and the second above.
	lowWhim, highWhim = "a-whim", "z-whim"
)

// drift is a story on three nodes whose builds have a handler that is not deterministic. Only where every replica
// runs commands can that make them differ, so these stories are told in the first format.
type drift struct {
	*story
	n1, n2, n3 *node
	builds     map[*node]definition.Machines
	seq        base.Seq
}

func (s *story) drift(whim func(n *node) string) *drift {
	d := &drift{story: s, builds: map[*node]definition.Machines{}}
	d.n1, d.n2, d.n3 = s.three()
	s.oracle.fickle = true
	for _, n := range s.nodes {
		d.builds[n] = newMachines(&s.oracle)
		m := (*machine.Machine)(d.builds[n][machineName])
		value := machine.NewValue[string](m, "whim")
		machine.NewCommand(m, opWhim, func(tx *machine.Tx, _ callID) (int, error) {
			value.Set(tx, whim(n))
			return 0, nil
		})
		later := machine.NewTimer(m, timerWhim, func(tx *machine.Tx) error {
			value.Set(tx, whim(n))
			return nil
		})
		machine.NewCommand(m, opWhimLater, func(tx *machine.Tx, _ callID) (int, error) {
			later.Set(tx, tx.Now().Add(5*time.Second))
			return 0, nil
		})
		d.boot(n)
	}
	s.within("settle", s.operator.idle)
	return d
}

// onlyOn is a whim in which one node differs from the rest.
func onlyOn(name string) func(*node) string {
	return func(n *node) string { return fmt.Sprint(n.name == name) }
}

func ownName(n *node) string { return n.name }

func (d *drift) boot(nodes ...*node) {
	for _, n := range nodes {
		d.restartWith(d.builds[n], n)
	}
}

// run returns the index of the command's entry.
func (d *drift) run(group base.GroupID, op, key string) uint64 {
	d.seq++
	leader := d.leader(group)
	d.resultOf(d.submitCommand(leader, group, d.pack(op, key, d.seq, d.seq)))
	return d.status(leader, group).GetApplied()
}

// verdicts puts a shard's replicas on one line, such as "fine odd down".
func (d *drift) verdicts(group base.GroupID) string {
	var words []string
	for _, n := range d.nodes {
		word := "odd"
		switch status := d.status(n, group); {
		case status == nil:
			word = "down"
		case status.GetDivergence() == nil:
			word = "fine"
		case status.GetDivergence().GetDisputed():
			word = "disputed"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// keepFirstAndLoseIt has n1's state kept, and kills n1 before it hears that the others wait for a copy.
func (d *drift) keepFirstAndLoseIt(group base.GroupID) {
	answers := d.hold(func(p packet) bool { return p.note.GetDigestAnswer() != nil })
	d.expect(d.rebuild(group, d.n1) == nil, "n1 was not kept")
	d.comesTo(group, "fine odd odd")
	d.n1.kill()
	d.lift(answers)
}

func (d *drift) comesTo(group base.GroupID, want string) {
	d.until(fmt.Sprintf("find shard %d %s", group, want), func() bool { return d.verdicts(group) == want })
}

func (d *drift) staysAt(group base.GroupID, want string) {
	d.comesTo(group, want)
	d.passTimeouts(5)
	d.expect(d.verdicts(group) == want, "shard %d went from %s to %s", group, want, d.verdicts(group))
}

// reports waits for the cluster's status to have a problem with all these words.
func (d *drift) reports(words ...string) {
	d.until(fmt.Sprintf("report %q", words), func() bool {
		c := d.operator.leader()
		return c != nil && slices.ContainsFunc(c.Status().GetProblems(), func(line string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
		})
	})
}

func culprit(index uint64, op, key string) string {
	return fmt.Sprintf("at entry %d, in operation %q on key %q", index, op, key)
}

// rebuild asks as the Rebuild RPC does, until the order commits or is refused for good.
func (d *drift) rebuild(group base.GroupID, keep *node) (why *refusal.Error) {
	d.requests++
	request := &pb.RebuildShardRequest{Shard: uint64(group), Id: d.requests}
	if keep != nil {
		request.Keep = uint64(keep.id)
	}
	d.until("order a rebuild", func() bool {
		d.pass(d.tuning.Tick)
		return slices.ContainsFunc([]*node{keep, d.leader(group)}, func(n *node) bool {
			if n == nil {
				return false
			}
			n.do(n.life, func() { _, why = n.life.host.Rebuild(request) })
			return why == nil || why.GetCode() == refusal.Conflict
		})
	})
	return why
}

// mend rebuilds a shard and waits for that.
func (d *drift) mend(group base.GroupID, keep *node) {
	why := d.rebuild(group, keep)
	d.expect(why == nil, "the rebuild was refused: %v", why)
	d.staysAt(group, "fine fine fine")
}

// end has the oracle compare replicas again, which the story's conclusion then does byte by byte.
func (d *drift) end() {
	d.within("be at full strength", func() bool { c := d.operator.leader(); return c != nil && c.Status().GetFull() })
	d.oracle.fickle = false
}

func (d *drift) expectSilence() {
	d.passTimeouts(5)
	stirs := d.oracle.stirs
	notes := d.watch(func(p packet) bool { return p.note.GetDigestAsk() != nil || p.note.GetDigestAnswer() != nil })
	d.passTimeouts(3)
	d.expect(d.oracle.stirs == stirs && len(notes.caught) == 0, "an idle shard sent %d messages and %d digests", d.oracle.stirs-stirs, len(notes.caught))
}

func TestOddFollowerParksUntilItIsRebuilt(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n2"))
		group := s.space()[0]
		s.add(low)
		index := d.run(group, opWhim, lowWhim)
		s.add(low)
		d.comesTo(group, "fine odd fine")
		d.reports(fmt.Sprint("shard ", group), "parked on n2", culprit(index, opWhim, lowWhim))
		s.expect(s.add(low) == 3, "the others do not serve")
		d.expectSilence()

		d.boot(d.n2)
		d.staysAt(group, "fine odd fine")
		d.reports("parked on n2", culprit(index, opWhim, lowWhim))
		why := s.receipt(s.submitRead(d.n2, group, low)).GetRefusal()
		s.expect(why.GetCode() == refusal.Unavailable, "the odd replica answered a read: %v", why)
		s.expect(d.rebuild(group, d.n2).GetCode() == refusal.Conflict, "the odd replica was kept")

		// The copy must leave the log, since n2's acknowledgements are now needed.
		d.n3.kill()
		s.expect(d.rebuild(group, nil) == nil && s.add(low) == 4, "the shard stopped for the rebuild")
		d.comesTo(group, "fine fine down")
		d.boot(d.n2, d.n3)
		d.end()
		s.lead(group, d.n2)
		s.expect(s.add(low) == 5, "the rebuilt replica lost a write")
		d.expectSilence()
	})
}

func TestOddLeaderHandsOverAndNeverLeadsAgain(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n1"))
		group := s.space()[0]
		index := d.run(group, opWhim, lowWhim)
		d.comesTo(group, "odd fine fine")
		d.reports("parked on n1", culprit(index, opWhim, lowWhim))
		s.add(low)
		d.n2.kill()
		d.n3.kill()
		d.boot(d.n1, d.n3)
		s.expect(s.add(low) == 2 && s.leader(group) == d.n3, "n3 does not lead with the odd replica's vote")
		d.boot(d.n2)
		d.mend(group, nil)
		d.end()
	})
}

func TestClockRandomNumberAndMapOrderAreEachDisputed(t *testing.T) {
	for name, whim := range map[string]func(n *node) string{
		"wall clock":    func(n *node) string { return fmt.Sprint(n.wall.at(n.now)) },
		"random number": func(n *node) string { return fmt.Sprint(n.rand.Uint64()) },
		"map order": func(*node) (order string) {
			set := map[int]bool{}
			for i := range 100 {
				set[i] = true
			}
			for i := range set { // unordered: that is the fault to be found
				order += fmt.Sprint(i, " ")
			}
			return order
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOld(t, func(s *story) {
				d := s.drift(whim)
				group := s.space()[0]
				s.add(low)
				index := d.run(group, opWhim, lowWhim)
				d.comesTo(group, "disputed disputed disputed")
				d.boot(s.nodes...)
				d.reports(fmt.Sprint("shard ", group), "no majority agrees", culprit(index, opWhim, lowWhim))
				d.expectSilence()
				why := s.receipt(s.submitCommand(s.leader(group), group, s.pack(opWhim, lowWhim, 9, 9))).GetRefusal()
				s.expect(strings.Contains(why.GetMessage(), "no majority agrees"), "a disputed shard answered %v", why)
				s.expect(d.rebuild(group, nil).GetCode() == refusal.Conflict, "a rebuild picked a winner by itself")

				d.mend(group, s.nodes[(s.leader(group).place+1)%3])
				s.expect(s.add(low) == 2, "the kept replica lost a write")
				d.end()
			})
		})
	}
}

func TestDisputeEndsWhenAnAbsentReplicaMakesAMajority(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n1"))
		group := s.space()[0]
		d.n3.kill()
		index := d.run(group, opWhim, lowWhim)
		d.staysAt(group, "disputed disputed down")
		d.boot(d.n3)
		d.staysAt(group, "odd fine fine")
		d.reports("parked on n1", culprit(index, opWhim, lowWhim))
		s.add(low)
		d.mend(group, nil)
		d.end()
	})
}

func TestDisputedLeaderGainsNoMajorityByASnapshot(t *testing.T) {
	tellWith(t, 3, func(p *plan) { p.firstFormat = base.ClusterV1; shortLogs(&p.tuning) }, func(s *story) {
		d := s.drift(onlyOn("n1"))
		group := s.space()[0]
		d.n3.kill()
		s.passTimeouts(2)
		d.run(group, opWhim, lowWhim)
		d.staysAt(group, "disputed disputed down")
		d.boot(d.n3)
		d.staysAt(group, "disputed disputed fine")
		s.expect(s.status(d.n3, group).GetApplied() < s.status(d.n1, group).GetFirst(), "n3 got the disputed state")
		d.mend(group, d.n2)
		d.end()
	})
}

func TestParkedReplicaCanBeKeptOnceTheKeptOneIsLost(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(ownName)
		group := s.space()[0]
		s.add(low)
		d.run(group, opWhim, lowWhim)
		d.comesTo(group, "disputed disputed disputed")
		d.keepFirstAndLoseIt(group)
		d.staysAt(group, "down odd odd")

		s.expect(d.rebuild(group, d.n2) == nil, "n2 was not kept")
		d.staysAt(group, "down fine fine")
		s.expect(s.add(low) == 2, "n2 lost a write")
		d.boot(d.n1)
		d.staysAt(group, "fine fine fine")
		d.end()
	})
}

func TestOddReplicaWithAnOldBuildCannotBeKept(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(ownName)
		group := s.space()[0]
		d.run(group, opWhim, lowWhim)
		d.comesTo(group, "disputed disputed disputed")
		d.n1.do(d.n1.life, func() {
			_, why := d.n1.life.host.BeginExport(s.onDisk(d.n1, group).state.Space.ID, "")
			s.expect(why != nil && strings.Contains(why.Error(), "takes no calls"), "a backup of a disputed shard got %v", why)
		})
		d.keepFirstAndLoseIt(group)
		d.restartWith(definition.Machines{}, d.n2)
		d.staysAt(group, "down odd odd")
		why := d.rebuild(group, d.n2)
		s.expect(why != nil && strings.Contains(why.Error(), "lacks machine"), "keeping n2 got %v", why)
		d.boot(d.n1, d.n2)
		d.staysAt(group, "fine fine fine")
		d.end()
	})
}

func TestOddTimerOnASleepingShardIsNamed(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n3"))
		group := s.space()[0]
		index := d.run(group, opWhimLater, lowWhim)
		d.comesTo(group, "fine fine odd")
		s.arose(event.TimerWokeShard)
		d.reports("parked on n3", culprit(index+1, timerWhim, lowWhim))
		d.mend(group, nil)
		d.end()
	})
}

func TestDivergenceJustBeforeASplitParksBothHalves(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n2"))
		left := s.space()[0]
		unheard := s.hold(func(p packet) bool { return p.note.GetDigestAnswer() != nil })
		index := d.run(left, opWhim, highWhim)
		s.succeeds(s.split(left, middle))
		s.lift(unheard)
		right := s.shards()[1]
		d.comesTo(left, "fine odd fine")
		d.comesTo(right, "fine odd fine")
		d.reports(culprit(index, opWhim, highWhim))
		origin := s.status(d.n2, right).GetDivergence().GetOrigin()
		s.expect(origin == sharddpb.Divergence_ORIGIN_SPLIT, "the right half blames %v", origin)
		d.mend(left, nil)
		d.mend(right, nil)
		d.end()
	})
}

func TestOddReplicaThatSatOutASplitIsRebuiltInBothHalves(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n2"))
		left := s.space()[0]
		d.run(left, opWhim, highWhim)
		d.comesTo(left, "fine odd fine")
		s.succeeds(s.split(left, middle))
		s.add(high)
		d.mend(left, nil)
		d.end()
		s.lead(s.shards()[1], d.n2)
		s.expect(s.add(high) == 2, "the right half lost a write")
	})
}

func TestMergeWaitsForTheRightShardsDigests(t *testing.T) {
	tellOld(t, func(s *story) {
		d := s.drift(onlyOn("n2"))
		left, right := s.twoShards()
		unheard := s.hold(func(p packet) bool { return p.note.GetDigestAnswer() != nil })
		index := d.run(right, opWhim, highWhim)
		merge := s.merge(left)
		s.until("freeze", func() bool { return s.onDisk(d.n1, right).state.Frozen() })
		s.pass(3 * s.tuning.Tick)
		s.lift(unheard)
		d.reports(fmt.Sprint("shard ", right), "parked on n2", culprit(index, opWhim, highWhim))
		s.expect(s.outcome(merge).GetState() == sharddpb.Operation_STATE_FAILED, "an odd replica was merged")
		d.mend(right, nil)
		d.end()
		s.succeeds(s.merge(left))
	})
}

func TestHandlerThatIsNotDeterministicLeavesReplicasEqualWhereItRunsOnce(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		d := s.drift(ownName)
		s.oracle.fickle = false
		group := s.space()[0]
		for _, n := range s.nodes {
			s.lead(group, n)
			d.run(group, opWhim, lowWhim)
			d.run(group, opWhimLater, highWhim)
		}
		s.pass(10 * time.Second)
		d.staysAt(group, "fine fine fine")
	})
}
