package shardctl

import (
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// A space that was made on fewer nodes than it wants replicas grows as nodes join. Its row's Replicas
// rises towards WantedReplicas and never falls by itself, and the balancer then adds the replicas.

// spaceGrowth gives spaces more replicas as nodes join.
type spaceGrowth struct {
	*observe.View
	// next is the earliest time to look again.
	next observe.Tick
}

// grow raises the replicas of the spaces for which nodes have joined. It looks once a tick.
func (g *spaceGrowth) grow(d *layout.Draft) {
	if g.Ticks < g.next {
		return
	}
	g.next = g.Ticks + 1
	for _, in := range g.Layout.ShownSpaces() {
		if due := g.DueReplicas(in); due > in.Replicas && !d.Full() {
			d.ChangeSpace(in, func(row *pb.SpaceRow) { row.Replicas = uint32(due) })
		}
	}
}
