package shardctl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/status"
)

func noReports(_, _ base.NodeID, note *pb.Note) bool { return note.GetReports() == nil }

func TestOldReportsChangeNothing(t *testing.T) {
	c := withSpace(t, 4)
	old := c.node(1).reports(c.groups[first])
	c.do(&splitReq{Shard: first, At: []byte("m")})
	c.do(&moveReq{Shard: first, From: "n1", To: "n4"})
	leader := c.shards("s")[0].GetLeader()
	c.intercept = noReports
	c.leader().Receive(1, old)
	c.pass(2)
	equal(t, "leader", c.shards("s")[0].GetLeader(), leader)

	c.lead(c.groups[base.ControllerGroup], 2)
	c.leader().Receive(1, old)
	c.pass(2)
	equal(t, "leader known to a new controller", c.shards("s")[0].GetLeader(), "")
	c.checkRecorded()
}

func TestClaimThatIsOvertakenByItsResignation(t *testing.T) {
	c := withSpace(t, 3)
	g := c.groups[first]
	claim := c.node(1).reports(g)
	g.leaderless = true
	c.pass(1)
	c.leader().Receive(1, claim)
	equal(t, "leader", c.shards("s")[0].GetLeader(), "")
}

func TestClaimOutranksAnEarlierProcessesReportOfItsTerm(t *testing.T) {
	c := withSpace(t, 3)
	c.do(&transferReq{Shard: first, To: "n2"})
	c.intercept = noReports
	claim, candidacy := c.node(2).reports(c.groups[first]), c.node(2).reports(c.groups[first])
	candidacy.GetReports().Boot--
	candidacy.GetReports().Reports[0].Leading = false
	c.leader().Receive(2, withTermUp(candidacy))
	c.leader().Receive(2, withTermUp(claim))
	equal(t, "leader", c.shards("s")[0].GetLeader(), "n2")
}

func withTermUp(note *pb.Note) *pb.Note {
	note.GetReports().Reports[0].Term++
	return note
}

func TestClaimDoesNotOutliveItsProcess(t *testing.T) {
	c := withSpace(t, 3)
	c.do(&transferReq{Shard: first, To: "n2"})
	c.intercept = noReports
	c.node(2).kill()
	c.node(2).start()
	c.pass(1)
	equal(t, "leader", c.shards("s")[0].GetLeader(), "")
}

func TestReportOfAnUnknownShardIsIgnored(t *testing.T) {
	c := withSpace(t, 3)
	before, stranger := c.leader().Version(), *c.groups[first]
	stranger.Group, stranger.Epoch = 77, 9
	c.leader().Receive(1, c.node(1).reports(&stranger))
	c.leader().Receive(1, &pb.Note{Body: &pb.Note_Reports{Reports: &pb.Reports{Reports: []*pb.Report{{}}}}})
	c.pass(2)
	equal(t, "version", c.leader().Version(), before)
}

func TestStatus(t *testing.T) {
	c := withSpace(t, 3)
	check := func(n *fakeNode, healthy, full bool, problems ...string) {
		t.Helper()
		c.pass(1)
		status := n.Status()
		equal(t, "problems", status.GetProblems(), problems)
		equal(t, "healthy and full", [2]bool{status.GetHealthy(), status.GetFull()}, [2]bool{healthy, full})
	}
	check(c.node(1), true, true)
	check(c.node(2), false, false, "only the controller's leader, n1, knows the state of the shards")

	equal(t, "a follower is in touch", c.node(2).InTouch(), true)

	c.node(1).Receive(2, &pb.Note{Body: &pb.Note_Beat{Beat: &pb.Beat{DiskFull: true, Boot: c.node(2).boot}}})
	contains(t, strings.Join(c.node(1).Status().GetNotes(), "\n"), "the disk of node n2 is full")

	c.groups[first].leaderless = true
	check(c.node(1), false, false, `shard 2 has no leader; most of its voters are live, so an election is due: if this lasts, check the network between them and "shardctl replicas 2"`)
	c.groups[first].leaderless = false
	c.node(3).kill()
	absent := func(id int) string {
		return fmt.Sprintf(`node n%d is not live; start it, check the network to host%[1]d:7401, or run "shardctl node remove n%[1]d" if it is lost for good`, id)
	}
	const onN3 = " has a replica on n3, which is not live; bring that node back, or remove it"
	check(c.node(1), true, false, absent(3), "the controller"+onN3, "shard 2"+onN3)

	c.do(&createReq{Name: "many", Hash: 100, Replicas: 2})
	c.node(1).kill()
	check(c.node(2), false, false, "the controller has no leader, so the state of the shards is unknown; "+
		`it needs a majority of its voters: bring back n1, n3, or see "shardctl recover --help" for nodes that are lost for good`,
		"node n1 is not live; start it, or check the network to host1:7401", "node n3 is not live; start it, or check the network to host3:7401")
	equal(t, "a node that is alone is in touch", c.node(2).InTouch(), false)
	equal(t, "routes while the controller is down", len(c.node(2).Routes(2, "k", 10)), 1)

	c.node(3).start()
	leader := c.leader()
	c.pass(2)
	problems := leader.Status().GetProblems()
	equal(t, "problems", len(problems), status.MaxProblems+1)
	contains(t, problems[status.MaxProblems], "more")
}
