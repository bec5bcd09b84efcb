package shardctl

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// zone is a set of nodes that may fail together. The nodes that name none are a zone too.
type zone string

// zoneOf takes names that differ only in case, or in the spaces around them, for one zone. Taking them
// for two could put a majority in one place.
func zoneOf(node *sharddpb.Node) zone {
	return zone(strings.ToLower(strings.TrimSpace(node.GetZone())))
}

func (l *layout) zone(id base.NodeID) zone { return zoneOf(l.nodes[id].GetNode()) }

// zoneShare is the most of a group's voters that one zone may have, if the rest are to be a majority.
func zoneShare(voters int) int { return (voters - 1) / 2 }

// zoneSizes counts some nodes by zone.
type zoneSizes map[zone]int

// canSpread reports whether so many voters can be chosen among the nodes that the loss of any one zone
// leaves a majority.
func (sizes zoneSizes) canSpread(voters int) bool {
	places := 0
	for _, nodes := range sizes { // unordered: it only adds up
		places += min(nodes, zoneShare(voters))
	}
	return places >= voters
}

// vitalZone returns a zone whose loss would leave voters without a majority, if there is one.
func (l *layout) vitalZone(voters []base.NodeID) (_ zone, found bool) {
	sizes := zoneSizes{}
	for _, id := range voters {
		z := l.zone(id)
		sizes[z]++
		if sizes[z] > zoneShare(len(voters)) {
			return z, true
		}
	}
	return "", false
}

// crowdedZone returns a zone that s cannot do without, if so many replicas could be placed with no such zone.
func (p *placement) crowdedZone(s *shard, replicas int) (_ zone, found bool) {
	if !p.zones.canSpread(replicas) {
		return "", false
	}
	return p.layout.vitalZone(nodesOf(s.Config.Voters))
}

// spread returns so many candidates, of which no zone has more than its share. It keeps all of preferred
// that it can, in that order. The candidates must be able to spread so many.
func (p *placement) spread(preferred []base.NodeID, replicas int) []base.NodeID {
	var kept []base.NodeID
	sizes := zoneSizes{}
	for _, id := range preferred {
		z := p.layout.zone(id)
		eligible := slices.ContainsFunc(p.candidates, func(n *candidate) bool { return n.id == id })
		if eligible && len(kept) < replicas && sizes[z] < zoneShare(replicas) {
			kept = append(kept, id)
			sizes[z]++
		}
	}
	return p.fill(kept, replicas)
}

// inspectZones names a shard that needlessly depends on one zone. If it is pinned, an operator chose that.
func (r *reporter) inspectZones(s *shard, nodes *placement, f *findings) {
	replicas := len(s.Config.Voters)
	if s.Group == base.ControllerGroup {
		replicas = r.layout.votersWanted()
	}
	const finding = "%s would lose its majority with zone %q, and other zones have room; "
	switch z, crowded := nodes.crowdedZone(s, replicas); {
	case !crowded:
	case s.pinned:
		f.remarks.add(finding+"it is pinned, and \"shardctl unpin %d\" lets it be spread", shardText(s), z, s.Group)
	default:
		f.flaws.add(finding+"\"shardctl balancer\" shows whether it is being spread", shardText(s), z)
	}
}
