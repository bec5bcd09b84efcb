package shardctl

import "testing"

func TestDrainThatHasBecomeImpossibleEnds(t *testing.T) {
	c := withSpace(t, 4)
	c.groups[first].stuck = []uint64{4}
	op := c.begin(&nodeReq{Name: "n3", Change: drain})
	c.node(4).diskFull = true
	contains(t, c.wait(op).GetError(), "n3 is in service again")
}
