package layout

import (
	"strings"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Zone is a set of nodes that may fail together. The nodes that name none are a zone too.
type Zone string

// ZoneOf takes names that differ only in case, or in the spaces around them, for one zone. Taking them
// for two could put a majority in one place.
func ZoneOf(node *sharddpb.Node) Zone {
	return Zone(strings.ToLower(strings.TrimSpace(node.GetZone())))
}

// Zone returns the zone that a node is in.
func (l *Layout) Zone(id base.NodeID) Zone { return ZoneOf(l.Nodes[id].GetNode()) }

// ZoneShare is the most of a group's voters that one zone may have, if the rest are to be a majority.
func ZoneShare(voters int) int { return (voters - 1) / 2 }

// ZoneSizes counts some nodes by zone.
type ZoneSizes map[Zone]int

// CanSpread reports whether so many voters can be chosen among the nodes that the loss of any one zone
// leaves a majority.
func (sizes ZoneSizes) CanSpread(voters int) bool {
	places := 0
	for _, nodes := range sizes { // unordered: it only adds up
		places += min(nodes, ZoneShare(voters))
	}
	return places >= voters
}

// VitalZone returns a zone whose loss would leave voters without a majority, if there is one.
func (l *Layout) VitalZone(voters []base.NodeID) (_ Zone, found bool) {
	sizes := ZoneSizes{}
	for _, id := range voters {
		z := l.Zone(id)
		sizes[z]++
		if sizes[z] > ZoneShare(len(voters)) {
			return z, true
		}
	}
	return "", false
}
