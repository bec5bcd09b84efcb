package sim

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/logdb"
)

// restartAndSettle restarts a node, and waits until the cluster has taken it in.
func (s *story) restartAndSettle(n *node) {
	s.restart(n)
	s.passTimeouts(3)
}

// loseAWrite leaves n1, n2 and n3 down, with a write that only n1 has, since n2 has the older image.
func (s *story) loseAWrite(old image) (newest image, count int) {
	n1, n2, n3 := s.three()
	n3.kill()
	count = s.add(high)
	n1.kill()
	n2.kill()
	newest = n2.takeImage()
	n2.putBack(old, true)
	return newest, count
}

func (s *story) expectFoundOut(n *node, group base.GroupID) {
	s.until("stop the node that has gone back", func() bool { return n.life == nil })
	s.arose(olderDirectoryFound)
	s.passTimeouts(4)
	s.expect(s.leader(group) == nil, "the shard has a leader without its last write")
}

// expectNoLoss puts the newest directory back, and starts every node.
func (s *story) expectNoLoss(n *node, newest image, count int) {
	n.putBack(newest, false)
	s.startNodes()
	s.expect(s.add(high) == count+1, "an acknowledged write was lost")
}

func TestOlderDirectoryDoesNotVoteHoweverOftenItRestarts(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.passTimeouts(1)
		n2.kill()
		old := n2.takeImage()
		s.restartAndSettle(n2)
		newest, count := s.loseAWrite(old)
		for range 4 {
			s.restartAndSettle(n2)
		}
		n3.start()
		s.expectFoundOut(n2, group)

		n3.kill()
		n2.start()
		s.expect(n2.life == nil, "n2 forgot the finding when its witness was gone")
		n1.start()
		n3.start()
		s.expect(s.add(high) == count+1, "an acknowledged write was lost")
		s.expectNoLoss(n2, newest, count+1)
	})
}

func TestOlderDirectoryIsKnownByItsStartAlone(t *testing.T) {
	tell(t, 5, nil, func(s *story) {
		s.space()
		// It holds no replica of the space, and writes nothing between its starts.
		n := s.nodes[4]
		s.passTimeouts(3)
		n.kill()
		old := n.takeImage()
		n.start()
		s.until("admit the node", func() bool { return n.life.disk.Lineage().Own.Running() })
		s.until("store its start", func() bool {
			return slices.ContainsFunc(s.nodes[0].life.disk.Lineage().Peers, func(m lineage.Moment) bool {
				return m.Node == n.id && m.Boot == 2
			})
		})
		n.kill()
		newest := n.takeImage()
		n.putBack(old, true)
		n.start()
		s.until("stop the node that has gone back", func() bool { return n.life == nil })
		n.putBack(newest, false)
	})
}

func TestOlderDirectoryFromTheSameRunDoesNotVote(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, n2, n3 := s.three()
		group := s.space()[0]
		old := n2.takeImage()
		s.add(high)
		s.passTimeouts(1)
		newest, count := s.loseAWrite(old)
		n2.start()
		n3.start()
		s.expectFoundOut(n2, group)
		s.expectNoLoss(n2, newest, count)
	})
}

func TestOlderDirectoryCannotMakeUpForLostCommitsAlone(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, n2, n3 := s.three()
		group := s.space()[0]
		old := n2.takeImage()
		s.add(high)
		s.passTimeouts(1)
		newest, count := s.loseAWrite(old)
		// A shard with one replica would write the log like this.
		n2.start()
		s.padLog(n2, 100)
		s.restart(n2)
		n3.start()
		s.expectFoundOut(n2, group)
		s.expectNoLoss(n2, newest, count)
	})
}

func TestOlderDirectoryIsExposedByAThirdNode(t *testing.T) {
	for _, how := range []string{"directly", "through the second"} {
		t.Run(how, func(t *testing.T) {
			tell(t, 5, nil, func(s *story) {
				_, n2, n3 := s.three()
				n4, n5 := s.nodes[3], s.nodes[4]
				group := s.space()[0]
				s.passTimeouts(1)
				n3.kill()
				n5.kill()
				old := n2.takeImage()
				s.restartAndSettle(n2)
				newest, count := s.loseAWrite(old)
				mend := s.cutOff(n4, n3)
				if how == "directly" {
					// n3 answers long before n4 does.
					s.network.links[n4.place][n2.place].delay = s.electionTimeout() / 2
					n3.start()
					s.passTimeouts(4)
				} else {
					mend()
					mend = func() {}
					n3.start()
					s.passTimeouts(1)
					n4.kill()
					s.restart(n3)
				}
				n2.start()
				s.expectFoundOut(n2, group)
				mend()
				s.network.links[n4.place][n2.place].delay = 0
				s.expectNoLoss(n2, newest, count)
			})
		})
	}
}

func TestOlderDirectoryOfADisplacedNodeIsFoundOutAfterALongSilence(t *testing.T) {
	tell(t, 3, repairsAfter(200), func(s *story) {
		_, _, n3 := s.three()
		s.space()
		n3.kill()
		old := n3.takeImage()
		s.restartAndSettle(n3)
		own := n3.mount(n3.emptyDir(n3.name))
		s.awaitMembers(n3)
		// This is longer than a node that has left the cluster is remembered.
		s.passTimeouts(65)
		n3.mount(own)
		n3.kill()
		newest := n3.takeImage()
		n3.putBack(old, true)
		n3.start()
		s.until("stop the node that has gone back", func() bool { return n3.life == nil })
		n3.putBack(newest, false)
	})
}

func TestAllNodesMayGoBackToOneMoment(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		count := s.add(high)
		var images []image
		for _, n := range s.nodes {
			n.cutPower()
			images = append(images, n.takeImage())
		}
		// They meet and store each other's starts, and go down before any group holds an election.
		s.startNodes()
		s.pass(s.electionTimeout() / 2)
		for i, n := range s.nodes {
			s.expect(n.life.disk.Lineage().Own.Running(), "%s has not recorded its start", n.name)
			n.putBack(images[i], false)
		}
		s.startNodes()
		s.expect(s.add(high) == count+1, "an acknowledged write was lost")
	})
}

func TestCrashAtEachStepOfAStartIsNotTakenForAnOlderDirectory(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, n2, _ := s.three()
		s.space()
		for steps := range 60 {
			s.restart(n2)
			for range steps {
				s.step()
			}
		}
		s.passTimeouts(3)
		s.expect(s.operator.leader().Status().GetFull(), "n2 was not taken in again")
	})
}

func TestCrashBeforeAStartIsStoredIsNotTakenForAnOlderDirectory(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, n2, _ := s.three()
		s.space()
		n2.delays = func(j job.Job) bool { return j.Pool() == job.Lineage }
		s.restartAndSettle(n2)
		n2.delays = nil
		s.restartAndSettle(n2)
		s.expect(s.operator.leader().Status().GetFull(), "n2 was not taken in again")
	})
}

func TestPeerOfABuildThatRemembersNothingIsWorkedWith(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		s.space()
		// To n2, n1 looks like such a build.
		s.hold(func(p packet) bool {
			if beat := p.note.GetBeat(); beat != nil && p.between(n1, n2) {
				beat.Moment = nil
			}
			return p.between(n1, n2) && (p.note.GetInquiry() != nil || p.note.GetTestimony() != nil)
		})
		n3.kill()
		s.restart(n2)
		s.expect(s.add(high) == 1, "the write did not count")
	})
}

// padLog makes commits in a node's log DB that change none of its replicas.
func (s *story) padLog(n *node, commits int) {
	const unused = 1 << 40
	for range commits {
		s.must(n.life.disk.Log.Commit([]logdb.Write{{Group: unused, Replica: 1, Write: raft.Write{Hard: raft.HardState{Term: 1}}}}))
		s.must(n.life.disk.Log.Commit([]logdb.Write{{Group: unused, Delete: true}}))
	}
}
