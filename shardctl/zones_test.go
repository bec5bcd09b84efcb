package shardctl

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
)

// mostInOneZone returns how many voters a group has, and how many of them its most crowded zone has.
func (c *cluster) mostInOneZone(group base.GroupID) [2]int {
	voters, most := c.groups[group].Config.Voters, 0
	sizes := map[string]int{}
	for _, m := range voters {
		zone := strings.ToLower(strings.TrimSpace(c.node(m.Node).self.GetZone()))
		sizes[zone]++
		most = max(most, sizes[zone])
	}
	return [2]int{len(voters), most}
}

func TestNoZoneHoldsAMajorityInWhateverOrderNodesJoin(t *testing.T) {
	for order, want := range map[string][2]int{
		"a,a,a,b,c": {3, 1}, "b,c,a,a,a": {3, 1}, "a,b,a,a,c": {3, 1}, "a,a,b,c": {3, 1}, "A,a ,a,b,c": {3, 1},
		"a,a,a,a,b,c": {3, 1}, "a,a,a,a,a,b,c": {3, 1}, ",,,b,c": {3, 1},
		"a,a,b,b,c": {5, 2}, "a,a,a,b,c,c": {5, 2}, "a,a,a,b,b,c": {5, 2},
	} {
		t.Run(order, func(t *testing.T) {
			zones := strings.Split(order, ",")
			c := newCluster(t, zones[0])
			c.do(&balancerReq{On: new(true)})
			c.do(&createReq{Name: "s", Hash: 4})
			c.join(zones[1:]...)
			c.untilFull()
			equal(t, "the controller's voters, and the most in a zone", c.mostInOneZone(base.ControllerGroup), want)
			for _, s := range c.shards("s") {
				equal(t, "a shard's", c.mostInOneZone(base.GroupID(s.GetId())), [2]int{3, 1})
			}
		})
	}
}

func TestACrowdedControllerIsMendedWithTheBalancerOffUnlessPinned(t *testing.T) {
	c := newCluster(t, "a", "a", "a", "b", "c")
	c.do(&moveReq{Shard: uint64(base.ControllerGroup), Replicas: []string{"n1", "n2", "n3", "n4", "n5"}})
	c.pass(3 * electionTicks)
	equal(t, "while pinned", c.mostInOneZone(base.ControllerGroup), [2]int{5, 3})
	contains(t, c.notes(), `the controller would lose its majority with zone "a"`)

	c.do(&unpinReq{Shard: uint64(base.ControllerGroup)})
	c.untilFull()
	equal(t, "once unpinned", c.mostInOneZone(base.ControllerGroup), [2]int{3, 1})
	c.kill(1, 2, 3)
	c.do(&balancerReq{On: new(true)})
}

func TestTwoZonesKeepFiveVoters(t *testing.T) {
	c := newCluster(t, "a", "a", "a", "b", "b")
	c.untilFull()
	equal(t, "voters, and the most in a zone", c.mostInOneZone(base.ControllerGroup), [2]int{5, 3})
}
