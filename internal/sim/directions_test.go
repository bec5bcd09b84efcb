package sim

import "testing"

func TestOnlyAFollowerNamesTheLeaderInItsAnswerToARead(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		s.lead(group, n1)
		s.add(high)
		routes := s.receipt(s.submitRead(n2, group, high)).GetRoutes()
		s.expect(len(routes) > 0 && routes[0].GetLeader() == uint64(n1.id), "the follower's answer has the routes %v", routes)
		routes = s.receipt(s.submitRead(n1, group, high)).GetRoutes()
		s.expect(len(routes) == 0, "the leader's answer has the routes %v", routes)
	})
}
