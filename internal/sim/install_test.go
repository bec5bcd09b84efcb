package sim

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// picture is a leader's snapshot for a follower, which a test delivers when it likes.
type picture struct {
	to     *node
	offer  *pb.SnapshotOffer
	chunks [][]byte
}

func (s *story) photograph(group base.GroupID, to *node) picture {
	leader := s.leader(group)
	s.until("checkpoint", func() bool {
		return uint64(s.onDisk(leader, group).state.Applied.Index) == s.status(leader, group).GetLast()
	})
	source, err := snapshot.Open(leader.life.disk.State, group, s.tuning.SnapshotChunkBytes)
	s.must(err)
	defer source.Close()
	p := picture{to: to, offer: &pb.SnapshotOffer{
		FormatVersion: snapshot.FormatVersion, State: source.State(), Term: s.status(leader, group).GetTerm(),
		From: wire.MemberProto(s.member(leader, group)), To: wire.MemberProto(s.member(to, group)),
	}}
	for {
		chunk, err := source.Next()
		if errors.Is(err, io.EOF) {
			return p
		}
		s.must(err)
		p.chunks = append(p.chunks, slices.Clone(chunk))
	}
}

func (s *story) offer(p picture) (reservation *host.Reservation, why *refusal.Error) {
	p.to.do(p.to.life, func() { reservation, why = p.to.life.host.OfferSnapshot(p.offer) })
	return reservation, why
}

func (s *story) accepted(p picture) *host.Reservation {
	reservation, why := s.offer(p)
	s.expect(why == nil, "the snapshot was refused: %v", why)
	return reservation
}

func (s *story) refused(p picture, path event.Rare) {
	before := s.reached[path]
	_, why := s.offer(p)
	s.expect(why != nil && s.reached[path] > before, "the offer should come to %q, and got %v", path, why)
}

// stream sends the chunks of a snapshot that was accepted, and returns what was wrong with them.
func (s *story) stream(p picture, reservation *host.Reservation) error {
	l := p.to.life
	stage, err := l.disk.NewStage(p.offer.GetState())
	s.must(err)
	l.held = append(l.held, stage.Discard)
	for _, chunk := range p.chunks {
		if err := stage.Add(chunk); err != nil {
			s.must(stage.Discard())
			p.to.do(l, func() { l.host.SnapshotAbandoned(reservation) })
			return err
		}
	}
	s.must(stage.Finish())
	p.to.do(l, func() { l.host.SnapshotStaged(reservation, stage) })
	return nil
}

// strand takes a node down until the leader's log no longer reaches back to it.
func (s *story) strand(n *node, group base.GroupID) {
	n.kill()
	s.add(low)
	s.add(high)
	s.until("truncate the log", func() bool { return s.onDisk(s.leader(group), group).base.Index > s.onDisk(n, group).last() })
}

func (s *story) installs() int { return s.reached[event.SnapshotInstalled] }

// holdInstall keeps a node's next ingest of a user's shard waiting, and returns once it does.
func (s *story) holdInstall(n *node) {
	waiting := false
	n.delays = func(j job.Job) bool {
		_, install := j.(*job.Install)
		waiting = waiting || install && ofUsers(j, false)
		return install && ofUsers(j, false)
	}
	s.until("begin an install", func() bool { return waiting })
}

func TestSlowInstallOutlastsTheLeadersCheckpointsAndNeedsNoSecondSnapshot(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		n1, _, n3 := s.three()
		group := s.space()[0]
		s.strand(n3, group)
		n3.start()
		s.holdInstall(n3)
		for range 10 {
			saved := s.onDisk(n1, group).state.Applied
			s.add(low)
			s.pass(s.electionTimeout() / 2)
			s.expect(s.onDisk(n1, group).state.Applied != saved, "the leader did not checkpoint")
		}
		before := s.installs()
		n3.delays = nil
		s.until("catch up", func() bool { return s.caughtUp(n3, group) })
		s.expect(s.installs() == before+1, "it took %d snapshots", s.installs()-before)
	})
}

func TestSnapshotsOfAParentAndItsChildNeverShareANode(t *testing.T) {
	for first, name := range []string{"parent first", "child first"} {
		t.Run(name, func(t *testing.T) {
			tell(t, 3, shortLogs, func(s *story) {
				_, _, n3 := s.three()
				s.hold(func(p packet) bool {
					return p.to == n3 && (p.Group > base.ControllerGroup || p.note.GetOrder().GetCreate() != nil)
				})
				parent := s.createSpace(3)[0]
				s.add(high)
				old := s.photograph(parent, n3)
				child := base.GroupID(s.succeeds(s.split(parent, middle)).GetRight())
				s.add(high)
				pictures, groups := []picture{old, s.photograph(child, n3)}, []base.GroupID{parent, child}
				s.expect(!s.holds(n3, parent), "n3 has state")

				reservation := s.accepted(pictures[first])
				s.refused(pictures[1-first], event.SnapshotWouldOverlap)
				s.must(s.stream(pictures[first], reservation))
				s.until("install", func() bool { return s.holds(n3, groups[first]) })
				s.pass(s.tuning.Tick)
				s.refused(pictures[1-first], event.SnapshotWouldOverlap)
			})
		})
	}
}

func TestCrashAtEachStepOfAnInstall(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		_, _, n3 := s.three()
		group := s.space()[0]
		// The steps are the ingest and the log's reset.
		eachMoment(t, 4, func(moment int) bool {
			s.strand(n3, group)
			n3.start()
			f := s.crashAt(moment, []*node{n3}, ofUsers)
			s.until("crash or catch up", func() bool {
				return f.blown || s.caughtUp(n3, group) && s.onDisk(n3, group).holds(s.onDisk(n3, group).state.Applied)
			})
			s.pass(s.tuning.Tick)
			s.endFaults()
			s.within("catch up and clean up", func() bool { return s.caughtUp(n3, group) && s.tidy() })
			return f.blown
		})
		s.arose(crashedInInstall)
		s.arose(startFinishedChange)
	})
}

func TestSnapshotIsNotIngestedUntilItsTermIsDurable(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		_, n2, n3 := s.three()
		group := s.space()[0]
		s.shun(n3, group)
		s.lead(group, n2)
		s.add(low)
		newer, before := s.photograph(group, n3), s.installs()

		// The offer is the first that n3 hears of the new term, and its log is slow to store that.
		n3.delays = func(j job.Job) bool { return j.Pool() == job.Log }
		s.must(s.stream(newer, s.accepted(newer)))
		s.pass(s.electionTimeout() / 2)
		s.expect(s.installs() == before, "the snapshot was ingested while the log had a write to sync")
		n3.delays = nil
		s.until("install", func() bool { return s.installs() > before })
	})
}

func TestSecondSnapshotDuringAnInstallIsRefused(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		_, _, n3 := s.three()
		group := s.space()[0]
		s.strand(n3, group)
		n3.start()
		s.holdInstall(n3)
		s.add(low)
		s.refused(s.photograph(group, n3), event.SnapshotWouldOverlap)
	})
}

func TestSnapshotThatIsCorruptOrCutLeavesNothingBehind(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { shortLogs(t); t.SnapshotChunkBytes = 512 }, func(s *story) {
		_, _, n3 := s.three()
		group := s.space()[0]
		// Long keys make a stream of many trips.
		for letter := range byte(8) {
			s.add(string(slices.Repeat([]byte{'a' + letter}, 2000)))
		}
		s.strand(n3, group)
		shunned := s.shun(n3, group)
		n3.start()
		s.pass(s.tuning.Tick) // its peers vouch for it
		before := s.onDisk(n3, group).state.Applied

		corrupt := s.photograph(group, n3)
		corrupt.chunks[len(corrupt.chunks)-2][100] ^= 1
		err := s.stream(corrupt, s.accepted(corrupt))
		s.expect(errors.Is(err, snapshot.ErrCorrupt) && !s.staging(n3), "a flipped bit gave %v, or left files", err)

		s.passTimeouts(1)
		s.lift(shunned)
		s.until("stage a part", func() bool { return s.staging(n3) })
		mend := s.cutOff(n3)
		s.within("give the snapshot up", func() bool { return s.reached[snapshotAbandoned] > 0 && !s.staging(n3) })
		s.arose(snapshotCutShort)
		s.expect(s.onDisk(n3, group).state.Applied == before, "a part of a snapshot was installed")
		mend()
	})
}

func TestSnapshotOlderThanWhatIsAppliedIsIgnored(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.CheckpointTicks = 1 }, func(s *story) {
		_, _, n3 := s.three()
		group := s.space()[0]
		shunned := s.shun(n3, group)
		s.add(low)
		old, before := s.photograph(group, n3), s.installs()
		reservation := s.accepted(old)

		// The log overtakes the snapshot while it is on its way.
		s.lift(shunned)
		s.add(low)
		s.until("catch up", func() bool { return s.caughtUp(n3, group) })
		s.must(s.stream(old, reservation))
		s.passTimeouts(1)
		s.arose(event.SnapshotNoLongerWanted)
		s.refused(old, event.SnapshotNotNeeded)
		s.expect(s.installs() == before && s.caughtUp(n3, group), "the replica went back")
	})
}
