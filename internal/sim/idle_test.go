package sim

import (
	"testing"

	"github.com/shardd/shardd/internal/event"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestCancelThatOvertakesItsWatchEndsIt(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		s.add(low)
		leader := s.leader(group)
		watch := s.submit(leader, group, &sharddpb.Parcel{Watch: &sharddpb.Watch{Key: []byte("unset"), Token: 7, WaitUs: 600e6}})
		s.receipt(s.submit(leader, group, &sharddpb.Parcel{Watch: &sharddpb.Watch{Key: []byte("unset"), Token: 7, Cancel: true}}))
		s.expect(watch.receipt == nil, "the cancel did not overtake the watch")
		s.expect(!s.receipt(watch).GetHeld(), "the watch is held for nobody")
	})
}

func TestIdleGroupSleepsAcrossACutLink(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.fallAsleep(group)
		before := s.elections(group)
		mend := s.cutOff(n3, n1)
		s.passTimeouts(10)
		talk := s.watch(func(p packet) bool { return p.Group == group })
		s.passTimeouts(20)
		s.expect(len(talk.caught) == 0, "the idle group sent %d messages", len(talk.caught))
		s.expect(s.elections(group) == before, "the leader was deposed")

		s.add(low)
		s.fallAsleep(group)
		mend()
		s.within("catch up with no request", func() bool { return s.caughtUp(n3, group) })

		// The replica that gave up still helps to replace a leader that is really gone.
		mend = s.cutOff(n3, n1)
		s.passTimeouts(10)
		n1.kill()
		s.within("elect another unasked", func() bool { return s.leader(group) == n2 || s.leader(group) == n3 })
		mend()
		n1.start()
	})
}

func TestReplicasThatGaveUpOnAMajorityElectOnceItIsBack(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.fallAsleep(group)
		n1.kill()
		mend := s.cutOff(n3, n2)
		s.passTimeouts(10)
		s.arose(event.CandidateGaveUp)
		mend()
		s.within("elect unasked", func() bool { return s.leader(group) != nil })
		n1.start()
	})
}
