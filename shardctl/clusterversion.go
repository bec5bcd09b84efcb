package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
)

// clusterUpgrader raises the cluster version unasked, and the shards' formats with it.
type clusterUpgrader struct {
	*env
	// oldFormatSeen is set from a report of a shard below the cluster version until that is looked into.
	oldFormatSeen bool
}

func (u *clusterUpgrader) noteReport(report *pb.Report) {
	if report.GetLeading() && base.ClusterVersionOf(report.GetFormat()) < u.Layout.ClusterVersion() {
		u.oldFormatSeen = true
	}
}

// maintain starts a new cluster at the newest version, raises an old one whose time has come, and brings
// along shards that a recovery made in an older format.
func (u *clusterUpgrader) maintain(d *layout.Draft) {
	l, newest := u.Layout, layout.ClusterVersionOf(u.Node)
	switch {
	case len(l.Nodes) == 0 && l.ClusterVersion() < newest:
		d.PutClusterVersion(newest, false)
	case l.RaisingCluster().Exists():
	case u.UntilRise() == 0 && l.MayRiseTo(newest) && !u.admissions.pending():
		d.PutClusterVersion(newest, false)
		d.Start(newClusterUpgrade(l, newest).AsAutomatic("every node has had a build that can run it for " + u.Settings.RiseAfter.String()))
	case u.oldFormatSeen:
		u.oldFormatSeen = false
		if slices.ContainsFunc(slices.Collect(l.AllShards()), u.ledInOldFormat) {
			d.Start(newClusterUpgrade(l, l.ClusterVersion()).AsAutomatic("a shard is in an older format"))
		}
	}
}

func (u *clusterUpgrader) ledInOldFormat(s *layout.Shard) bool {
	return u.LeaderOf(s) != 0 && base.ClusterVersionOf(u.ReportOf(s).GetFormat()) < u.Layout.ClusterVersion()
}
