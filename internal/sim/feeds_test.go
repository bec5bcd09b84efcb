package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// smallPages has a feed take many pages, most of them from the state DB.
func smallPages(t *host.Tuning) { t.ChangePageBytes, t.CheckpointTicks = 512, 1 }

// keepChanges must come before the space's first write.
func (s *story) keepChanges(keep time.Duration) {
	s.feeds.shortest = keep
	s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.SetSpace(&sharddpb.SetSpaceRequest{RequestId: id, Name: spaceName, KeepChangesMs: new(uint64(keep.Milliseconds()))}, reply)
	}))
}

// subscribed returns a subscriber that has read all there is.
func (s *story) subscribed(from machine.Cursor) *subscriber {
	sub := s.newSubscriber(from, machine.Keys{})
	s.catchUp(sub)
	return sub
}

func (s *story) catchUp(sub *subscriber) { s.must(sub.readToEnd(s.clients[1]).err) }

func (s *story) follow(sub *subscriber) *subscription {
	return sub.read(s.clients[1], true, func(next func()) { s.after(0, next) })
}

func (s *story) refusesFeed(sub *subscriber, want error) {
	err := sub.readToEnd(s.clients[1]).err
	s.expect(errors.Is(err, want), "a reader got %v, want %v", err, want)
}

func (s *story) addMany(count int, keys ...string) {
	for range count {
		for _, key := range keys {
			s.add(key)
		}
	}
}

// storedChanges counts the changes that a node has on its disk in the buckets of a shard's state.
func (s *story) storedChanges(n *node, space base.SpaceID, buckets []base.Time) (count int) {
	for _, bucket := range buckets {
		s.must(n.life.disk.State.Changes(space, statedb.ChangeWindow{Bucket: bucket}, func(statedb.Change) bool { count++; return true }))
	}
	return count
}

func TestAFeedGivesATransactionThatWasAcknowledgedBeforeItsIntentsResolved(t *testing.T) {
	tellOfBank(t, func(b branch) {
		b.keepChanges(time.Hour)
		b.lead(b.right, b.nodes[1])
		sub := b.subscribed(machine.FromNow)
		commit := b.openTransfer(payer, payee)
		errands := b.hold(func(p packet) bool { return p.note.GetParcel() != nil })
		b.must(commit()())
		b.after(b.electionTimeout()/2, func() { b.lift(errands) })
		b.catchUp(sub)
		b.expect(sub.copied[payer.Key] != nil && sub.copied[payee.Key] != nil, "the feed ended with only %v", sub.copied)

		// By now the record is gone, and the changes are there all the same.
		b.passTimeouts(3)
		b.expect(len(b.subscribed(machine.FromOldest).copied) == 2, "a late reader misses the transaction")
	})
}

func TestAFeedResumesWhileHalfOfASplitIsOutOfReach(t *testing.T) {
	tell(t, 3, smallPages, func(s *story) {
		left := s.space()[0]
		s.keepChanges(time.Hour)
		sub := s.subscribed(machine.FromOldest)
		s.addMany(3, low, high)
		var resume func()
		r := sub.read(s.clients[1], true, func(next func()) { resume = next })
		s.until("survey the shard", func() bool { return resume != nil })

		right := base.GroupID(s.succeeds(s.split(left, middle)).GetRight())
		s.addMany(3, low, high)
		lost := s.hold(func(p packet) bool { return p.Group == right })
		s.restart(s.leader(right))
		for end := s.now + 3*s.electionTimeout(); s.now < end; s.pass(s.tuning.Tick) {
			if next := resume; next != nil {
				resume = nil
				next()
			}
		}
		s.expect(sub.next[low] == 6 && sub.next[high] < 6, "the reader has got to %v", sub.next)
		r.Close(nil)
		s.lift(lost)
		s.succeeds(s.merge(left))
		s.addMany(1, low, high)
		s.catchUp(sub)
	})
}

func TestAnIdleReadersCursorOutlivesTheChangesAndASplit(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		left, right := s.twoShards()
		s.keepChanges(2 * time.Second)
		s.add(low)
		sub, stopped := s.subscribed(machine.FromNow), s.subscribed(machine.FromNow)
		s.addMany(5, high)
		r := s.follow(sub)
		s.pass(6 * time.Second)
		stirs := s.oracle.stirs
		s.pass(3 * time.Second)
		s.expect(s.oracle.stirs == stirs, "an idle reader keeps its shards awake")
		s.arose(event.FollowerRanOut)
		r.Close(nil)

		// The halves' revisions differ, and the right one has lost changes above the left one's.
		s.expect(s.onDisk(s.nodes[0], right).state.Changes.Bytes() == 0, "the changes have not expired")
		s.succeeds(s.merge(left))
		s.catchUp(sub)
		s.succeeds(s.split(left, low))
		s.addMany(1, low, high)
		s.catchUp(sub)
		s.refusesFeed(stopped, machine.ErrCursorTooOld)
	})
}

func TestAReaderOfOneKeyIsMovedPastTheChangesOfOthers(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		s.keepChanges(2 * time.Second)
		sub := s.newSubscriber(machine.FromNow, machine.OnlyKey(low))
		r := s.follow(sub)
		for range 20 {
			s.add(high)
			s.pass(300 * time.Millisecond)
		}
		s.add(low)
		s.pass(s.tuning.Tick)
		s.expect(sub.next[low] == 1, "the reader has not been woken: %v", r.err)
		s.add(high)
		s.pass(3 * time.Second)
		r.Close(nil)
		s.catchUp(sub)
	})
}

func TestAShorterSettingDoesNotOutdateAReaderThatWaits(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		s.keepChanges(time.Minute)
		sub := s.newSubscriber(machine.FromNow, machine.OnlyKey(low))
		r := s.follow(sub)
		s.pass(s.electionTimeout())
		s.add(high)
		s.pass(5 * time.Second)
		s.keepChanges(time.Second)
		s.pass(2 * time.Second)
		s.must(r.err)
	})
}

func TestASnapshotEndsThoughItsReaderIsSlowerThanTheWrites(t *testing.T) {
	tell(t, 3, smallPages, func(s *story) {
		s.keys = 9
		s.space()
		s.keepChanges(time.Hour)
		for i := range s.keys {
			s.addMany(4, keyName(i))
		}
		sub, next := s.newSubscriber(machine.FromSnapshot, machine.Keys{}), func() {}
		r := sub.read(s.clients[1], false, func(then func()) { next = then })
		for pages := 0; !r.over; pages++ {
			s.expect(pages < 40, "the snapshot has got only to %v", sub.next)
			s.addMany(12, keyName(0))
			then := next
			next = func() {}
			then()
		}
		s.must(r.err)
	})
}

func TestASettingThatARecoveryLostComesBackFromTheShards(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		s.space()
		s.lead(base.ControllerGroup, n1)
		s.hold(func(p packet) bool {
			return p.to == n3 && (p.Group == base.ControllerGroup || p.note.GetLayoutChanges() != nil)
		})
		s.keepChanges(time.Hour)
		s.add(high)
		s.pass(s.tuning.Tick)
		s.destroy(n1, n2).recover()
		s.until("list the setting", func() bool {
			c := s.operator.leader()
			return c != nil && c.ListSpaces().GetSpaces()[0].GetKeepChangesMs() == uint64(time.Hour.Milliseconds())
		})
	})
}

func TestAReaderKeepsItsProgressWhileShardsSplitFasterThanItReads(t *testing.T) {
	for _, from := range []machine.Cursor{machine.FromOldest, machine.FromSnapshot} {
		t.Run(string(from), func(t *testing.T) {
			tell(t, 3, smallPages, func(s *story) {
				s.keys = 9
				first := s.space()[0]
				s.keepChanges(time.Hour)
				var keys []string
				for i := range s.keys {
					keys = append(keys, keyName(i))
				}
				s.addMany(8, keys...)
				sub, next := s.newSubscriber(from, machine.Keys{}), func() {}
				r := sub.read(s.clients[1], false, func(then func()) { next = then })
				for _, cuts := range [][]int{{5, 2}, {4, 1}, {3}} {
					for _, at := range cuts {
						s.succeeds(s.split(first, keyName(at)))
					}
					s.addMany(1, keys...)
					then := next
					next = func() {}
					then()
				}
				s.expect(!r.over && len(sub.next) > 0, "the reader has ended with %v, or got only to %v", r.err, sub.next)
				for pages := 0; !r.over; pages++ {
					s.expect(pages < 1000, "the reader has got only to %v", sub.next)
					then := next
					next = func() {}
					then()
					s.pass(s.think)
				}
				s.must(r.err)
				s.catchUp(sub)
				sub.expectCopyOf(s.subscribed(machine.FromSnapshot))
			})
		})
	}
}

func TestChangesMoveWithTheirShardAndAreDeletedOnTime(t *testing.T) {
	tell(t, 4, shortLogs, func(s *story) {
		n := s.nodes
		group := s.space()[0]
		s.keepChanges(20 * time.Second)
		s.addMany(3, low, high)
		s.succeeds(s.move(group, n[1], n[2], n[3]))
		s.lead(group, n[3])
		s.expect(s.subscribed(machine.FromOldest).next[low] == 3, "the new replica lacks the changes")
		state := s.onDisk(n[3], group).state
		buckets := statedb.BucketsOf(state.Proto())
		s.until("remove the old replica", func() bool { return !s.holds(n[0], group) })
		s.expect(s.storedChanges(n[0], state.Space.ID, buckets) == 0, "a removed replica has left changes behind")
		s.expect(s.storedChanges(n[3], state.Space.ID, buckets) == 6, "the changes are not all stored")
		s.pass(25 * time.Second)
		for _, holder := range n[1:] {
			s.expect(s.storedChanges(holder, state.Space.ID, buckets) == 0, "%s still has changes that have expired", holder.name)
		}
	})
}

func TestALeaderThatIsCutOffDoesNotEndAFeedEarlyOrRefuseIt(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		s.keepChanges(time.Hour)
		sub := s.subscribed(machine.FromOldest)
		s.add(low)
		s.catchUp(sub)
		s.fallAsleep(group)
		// It sleeps, and still hears that the other nodes are live, so it does not notice.
		s.shun(n1, group)
		s.submitRead(n2, group, low)
		s.until("elect another leader", func() bool { return s.leader(group) != n1 })
		s.resultOf(s.submitCommand(s.leader(group), group, s.pack(opAdd, low, 1, 1)))
		stale := s.onDisk(n1, group).state
		ahead := &sharddpb.ChangesAsk{History: uint64(stale.Changes.History), Spans: []*sharddpb.ReadSpan{{Revision: uint64(stale.Revision + 1)}}}
		asked := s.submit(n1, group, &sharddpb.Parcel{Watch: &sharddpb.Watch{Changes: ahead}})
		s.catchUp(sub)
		why := s.receipt(asked).GetRefusal()
		s.expect(why != nil && why.GetCode() != refusal.OtherHistory, "the old leader's answer to a good cursor is %v", why)
	})
}

func TestACursorFromBeforeARestoreIsFromAnotherHistory(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		s.keepChanges(time.Hour)
		s.add(low)
		sub := s.subscribed(machine.FromOldest)
		r := s.finishBackup(s.beginBackup()).newRestoration()
		r.begin(s.request(r.request))
		s.finishRestore(r)
		sub.space = r.name
		s.refusesFeed(sub, machine.ErrOtherHistory)
	})
}

func TestACursorSurvivesARecoveryUnlessItHasSeenWhatWasLost(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.keepChanges(time.Hour)
		s.addMany(2, high)
		kept := s.subscribed(machine.FromOldest)
		s.add(high)
		s.pass(s.tuning.Tick)
		s.shun(n3, group)
		s.addMany(3, high)
		ahead := s.subscribed(machine.FromOldest)
		s.oracle.writes.ofKey[high] = s.oracle.writes.ofKey[high][:3]
		s.destroy(n1, n2).recover()
		s.refusesFeed(ahead, machine.ErrOtherHistory)
		s.catchUp(kept)
		kept.expectCopyOf(s.subscribed(machine.FromSnapshot))
	})
}

// The survivor's log has a write that never committed, with the revision of one that did.
func TestACursorDoesNotSurviveARecoveryFromALogThatWasOverruled(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.keepChanges(time.Hour)
		s.add(high)
		s.shun(n1, group)
		s.submitCommand(n1, group, s.pack(opAdd, keyName(s.keys), 1, 1))
		s.until("elect another leader", func() bool { return s.leader(group) != n1 })
		s.add(high)
		sub := s.subscribed(machine.FromOldest)
		s.destroy(n2, n3).recover()
		s.refusesFeed(sub, machine.ErrOtherHistory)
	})
}

func TestAShardThatARecoveryLeavesEmptyKeepsChangesAgain(t *testing.T) {
	tell(t, 5, nil, func(s *story) {
		group := s.createSpace(3)[0]
		s.succeeds(s.move(group, s.nodes[3:]...))
		s.keepChanges(time.Hour)
		s.add(high)
		sub := s.subscribed(machine.FromOldest)
		s.destroy(s.nodes[3:]...).recover()
		s.refusesFeed(sub, machine.ErrOtherHistory)
		fresh := s.subscribed(machine.FromNow)
		s.add(high)
		s.catchUp(fresh)
	})
}
