package shardctl

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

type (
	createReq   = sharddpb.CreateSpaceRequest
	dropReq     = sharddpb.DropSpaceRequest
	splitReq    = sharddpb.SplitRequest
	moveReq     = sharddpb.MoveRequest
	transferReq = sharddpb.TransferRequest
	mergeReq    = sharddpb.MergeRequest
	nodeReq     = sharddpb.ChangeNodeRequest
	cancelReq   = sharddpb.CancelOperationRequest
	unpinReq    = sharddpb.UnpinRequest
	setReq      = sharddpb.SetSpaceRequest
	balancerReq = sharddpb.SetBalancerRequest
)

// first is the first shard that a user makes.
const first = 2

func keys(list ...string) [][]byte {
	var all [][]byte
	for _, key := range list {
		all = append(all, []byte(key))
	}
	return all
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q does not say %q", text, part)
	}
}

func (c *cluster) refuses(req proto.Message, code refusal.Code, says string) {
	c.t.Helper()
	op, refused := c.ask(req)
	if refused == nil || refused.GetCode() != code {
		c.t.Fatalf("got %v and refusal %v, want %v saying %q", op, refused, code, says)
	}
	contains(c.t, refused.Error(), says)
}

// withSpace returns a cluster whose space "s" has one shard, on n1, n2 and n3 and led by n1.
func withSpace(t testing.TB, nodes int) *cluster {
	c := newCluster(t, unzoned(nodes)...)
	c.do(&createReq{Name: "s"})
	equal(t, "voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2", "n3"})
	return c
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	c := withSpace(t, 6)
	c.add("bare", "")
	c.settle()
	c.do(&splitReq{Shard: first, At: []byte("m")})
	c.do(&createReq{Name: "old"})
	c.do(&dropReq{Name: "old"})
	c.until("the name to be released", func() bool { return len(c.leader().layout.Closing) == 0 })
	c.node(5).kill()
	c.node(6).leaving = true
	c.pass(1)
	long := bytes.Repeat([]byte("k"), base.MaxKeyBytes+1)
	var heavy [][]byte
	for i := range 200 {
		heavy = append(heavy, fmt.Appendf(nil, "%04000d", i))
	}

	before := c.leader().Version()
	for _, test := range []struct {
		req  proto.Message
		code refusal.Code
		says string
	}{
		{&createReq{}, refusal.Invalid, "needs a name"},
		{&createReq{Name: "_x"}, refusal.Invalid, "cannot name a space"},
		{&createReq{Name: "-x"}, refusal.Invalid, "cannot name a space"},
		{&createReq{Name: "a\x1bb"}, refusal.Invalid, `"a\x1bb" cannot name a space`},
		{&createReq{Name: string(long)}, refusal.Invalid, "the limit is 128"},
		{&createReq{Name: "s"}, refusal.Conflict, "already exists"},
		{&createReq{Name: "x", RequestId: long}, refusal.Invalid, "request ID"},
		{&createReq{Name: "x", Machine: "bank"}, refusal.NotFound, `no node has machine "bank"; the nodes have ["kv"]`},
		{&createReq{Name: "x", Machine: layout.MachineName}, refusal.NotFound, "no node has machine"},
		{&createReq{Name: "x", Replicas: 5}, refusal.Conflict, `needs 5 live nodes with machine "kv", and the cluster has 4`},
		{&createReq{Name: "x", Replicas: 10}, refusal.Invalid, "at most 9 replicas"},
		{&createReq{Name: "x", Hash: base.MaxInitialShards + 1}, refusal.Invalid, "at most 16384 shards"},
		{&createReq{Name: "x", Hash: 2, SplitAt: keys("a")}, refusal.Invalid, "not both"},
		{&createReq{Name: "x", SplitAt: keys("a", "b", "a")}, refusal.Invalid, `"a" is given twice`},
		{&createReq{Name: "x", SplitAt: keys("a", "")}, refusal.Invalid, "is empty"},
		{&createReq{Name: "x", SplitAt: [][]byte{long}}, refusal.Invalid, "limit for a key"},
		{&createReq{Name: "x", SplitAt: heavy}, refusal.Invalid, "bytes together"},
		{&dropReq{Name: "old"}, refusal.NotFound, `no space "old"`},
		{&dropReq{Name: layout.MachineName}, refusal.NotFound, "no space"},
		{&splitReq{}, refusal.NotFound, "no shard 0"},
		{&splitReq{Shard: 99}, refusal.NotFound, "no shard 99"},
		{&splitReq{Shard: 4}, refusal.NotFound, `dropped with space "old"`},
		{&splitReq{Shard: 1}, refusal.Invalid, "the controller's"},
		{&splitReq{Shard: first, At: []byte("z")}, refusal.Invalid, `outside shard 2, which spans "" up to "m"`},
		{&splitReq{Shard: first, At: []byte{}}, refusal.Invalid, "boundary"},
		{&splitReq{Shard: first, At: []byte("m")}, refusal.Invalid, "boundary"},
		{&splitReq{Shard: 3, At: []byte("m")}, refusal.Invalid, "boundary"},
		{&splitReq{Shard: first, At: long}, refusal.Invalid, "limit for a key"},
		{&splitReq{Shard: first, IfEpoch: 1}, refusal.ConditionFailed, "at epoch 2, not 1"},
		{&moveReq{Shard: first}, refusal.Invalid, "either --replicas"},
		{&moveReq{Shard: first, From: "n1"}, refusal.Invalid, "either --replicas"},
		{&moveReq{Shard: first, Replicas: []string{"n1"}, From: "n1", To: "n4"}, refusal.Invalid, "either --replicas"},
		{&moveReq{Shard: first, Replicas: make([]string, 10)}, refusal.Invalid, "at most 9"},
		{&moveReq{Shard: first, Replicas: []string{"n1", "n9"}}, refusal.NotFound, `no node "n9"`},
		{&moveReq{Shard: first, Replicas: []string{"n1", " n1"}}, refusal.Invalid, "repeated"},
		{&moveReq{Shard: first, Replicas: []string{"n1", "n2", "n5"}}, refusal.Conflict, `"n5" is dead`},
		{&moveReq{Shard: first, From: "n1", To: "n5"}, refusal.Conflict, `"n5" is dead`},
		{&moveReq{Shard: first, From: "n1", To: "n6"}, refusal.Conflict, "shutting down"},
		{&moveReq{Shard: first, From: "n1", To: "bare"}, refusal.Conflict, `lacks machine "kv"`},
		{&moveReq{Shard: first, From: "n4", To: "n1"}, refusal.Conflict, "holds no replica"},
		{&moveReq{Shard: first, From: "n1", To: "n2"}, refusal.Conflict, "already holds"},
		{&moveReq{Shard: 1, Replicas: []string{"n1"}}, refusal.Conflict, "at least 5 voters"},
		{&transferReq{Shard: first, To: "n9"}, refusal.NotFound, `no node "n9"`},
		{&transferReq{Shard: first, To: "n4"}, refusal.Conflict, "holds no replica"},
		{&transferReq{Shard: 1, To: "n5"}, refusal.Conflict, "is dead"},
		{&splitReq{Shard: first, At: []byte("c"), ByLoad: true}, refusal.Invalid, "not both"},
		{&mergeReq{Shard: 1}, refusal.Invalid, "the controller's"},
		{&mergeReq{Shard: 3}, refusal.Conflict, "no right neighbour"},
		{&mergeReq{Shard: 4}, refusal.NotFound, "dropped"},
		{&mergeReq{Shard: 99}, refusal.NotFound, "no shard 99"},
		{&unpinReq{Shard: 99}, refusal.NotFound, "no shard 99"},
		{&cancelReq{}, refusal.NotFound, "no operation 0"},
		{&cancelReq{Id: 99}, refusal.NotFound, "no operation 99"},
		{&cancelReq{Id: 1}, refusal.Conflict, "already ended"},
		{&setReq{Name: "old"}, refusal.NotFound, `no space "old"`},
		{&setReq{Name: "s", Replicas: proto.Uint32(0)}, refusal.Invalid, "at least 1 replica"},
		{&setReq{Name: "s", Replicas: proto.Uint32(5)}, refusal.Conflict, "needs 5 live nodes"},
		{&setReq{Name: "s", Replicas: proto.Uint32(10)}, refusal.Invalid, "at most 9"},
		{&setReq{Name: "s", SplitBytes: proto.Uint64(0)}, refusal.Invalid, "above zero"},
		{&setReq{Name: "s", MergeBytes: proto.Uint64(129 << 20)}, refusal.Invalid, "at most half"},
		{&setReq{Name: "s", SplitBytes: proto.Uint64(100), MergeBytes: proto.Uint64(51)}, refusal.Invalid, "at most half"},
		{&balancerReq{RepairAfterMs: proto.Uint64(1 << 63)}, refusal.Invalid, "at most"},
		{&nodeReq{Name: "n9", Change: drain}, refusal.NotFound, `no node "n9"`},
		{&nodeReq{Name: "n1"}, refusal.Invalid, "no change"},
		{&nodeReq{Name: "n1", Change: replace}, refusal.Invalid, "its replacement"},
		{&nodeReq{Name: "n1", Change: drain, Replacement: "n4"}, refusal.Invalid, "its replacement"},
		{&nodeReq{Name: "n1", Change: replace, Replacement: "n1"}, refusal.Invalid, "cannot replace itself"},
		{&nodeReq{Name: "n1", Change: replace, Replacement: "n9"}, refusal.NotFound, `no node "n9"`},
		{&nodeReq{Name: "n1", Change: replace, Replacement: "n5"}, refusal.Conflict, "is dead"},
		{&nodeReq{Name: "n1", Change: replace, Replacement: "bare"}, refusal.Conflict, "lacks machine"},
	} {
		c.refuses(test.req, test.code, test.says)
	}
	equal(t, "version", c.leader().Version(), before)
}

func TestOnlyTheLeaderTakesRequests(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	var refused *refusal.Error
	c.node(2).CreateSpace(&createReq{Name: "s"}, func(_ *sharddpb.Operation, r *refusal.Error) { refused = r })
	equal(t, "code", refused.GetCode(), refusal.NotLeader)
	equal(t, "hint", refused.GetLeader(), 1)

	refused = nil
	c.node(1).CreateSpace(&createReq{Name: "s"}, func(_ *sharddpb.Operation, r *refusal.Error) { refused = r })
	c.node(1).SetReplica(c.applied, 0)
	equal(t, "code of a queued request", refused.GetCode(), refusal.NotLeader)
}

func TestDryRunStartsNothing(t *testing.T) {
	c := withSpace(t, 4)
	before := c.leader().Version()
	for plan, req := range map[string]proto.Message{
		`split shard 2 at key "\xff"`:                &splitReq{Shard: first, At: []byte{0xff}, DryRun: true},
		"move shard 2 from n1, n2, n3 to n2, n3, n4": &moveReq{Shard: first, From: "n1", To: "n4", DryRun: true},
		"make n2 the leader of shard 2":              &transferReq{Shard: first, To: "n2", DryRun: true},
	} {
		op := c.begin(req)
		equal(t, "plan", op.GetPlan(), plan)
		equal(t, "ID", op.GetId(), 0)
	}
	c.pass(electionTicks)
	equal(t, "version", c.leader().Version(), before)
}

func TestRequestsThatQueueTogetherSeeEachOther(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	c.do(&createReq{Name: "s", SplitAt: keys("m")})
	reqs := []proto.Message{
		&splitReq{Shard: first, At: []byte("c"), RequestId: []byte("a")},
		&splitReq{Shard: first + 1, At: []byte("t")},
		&splitReq{Shard: first, At: []byte("c"), RequestId: []byte("a")},
		&splitReq{Shard: first, At: []byte("d")},
		&createReq{Name: "t"},
		&createReq{Name: "t"},
	}
	var answers []string
	for _, req := range reqs {
		submit(c.leader(), req, func(op *sharddpb.Operation, refused *refusal.Error) {
			if refused != nil {
				answers = append(answers, strings.Split(refused.Error(), ";")[0])
			} else {
				answers = append(answers, fmt.Sprintf("operation %d, right %d", op.GetId(), op.GetRight()))
			}
		})
	}
	c.until("all answers", func() bool { return len(answers) == len(reqs) })
	equal(t, "answers", answers, []string{
		"operation 3, right 4",
		"operation 4, right 5",
		"operation 3, right 4",
		`shard 2 is busy with operation 3 (split shard 2 at key "c")`,
		"operation 5, right 0",
		`space "t" already exists`,
	})
}

func TestShardWithNoLeaderGetsAMomentToElect(t *testing.T) {
	c := withSpace(t, 3)
	c.pass(observe.ElectionGrace * electionTicks)
	c.groups[first].leaderless = true
	c.pass(1)
	c.refuses(&splitReq{Shard: first}, refusal.Unavailable, "no leader yet")
	c.pass(observe.ElectionGrace * electionTicks)
	c.refuses(&splitReq{Shard: first}, refusal.Conflict, "has no leader")
}

func TestShardWithNoMajorityIsRefusedAtOnce(t *testing.T) {
	c := withSpace(t, 5)
	c.node(2).kill()
	c.node(3).kill()
	c.pass(1)
	c.refuses(&moveReq{Shard: first, From: "n2", To: "n4"}, refusal.Conflict, "cannot elect one without n2, n3")
}

func TestNewLeaderDoesNotCallSilentNodesDead(t *testing.T) {
	c := withSpace(t, 4)
	c.node(4).kill()
	c.lead(c.groups[base.ControllerGroup], 2)
	c.refuses(&moveReq{Shard: first, From: "n1", To: "n4"}, refusal.Unavailable, "not heard from")
	c.refuses(&createReq{Name: "t"}, refusal.Unavailable, "not heard from")
}

func TestLeaderWithASlowClockTakesTheShardsTime(t *testing.T) {
	c := newCluster(t, "")
	c.earliestBirth = 1 << 50
	c.refuses(&createReq{Name: "s"}, refusal.Unavailable, "clock")
	c.do(&createReq{Name: "s"})
}

func TestRunningOperationsAreBounded(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	c.do(&createReq{Name: "s", Hash: layout.MaxRunning + 1})
	started := 0
	for _, s := range c.shards("s")[1:] {
		c.groups[base.GroupID(s.GetId())].stubborn = true
		to := map[string]string{"n1": "n2", "n2": "n3", "n3": "n1"}[s.GetLeader()]
		c.leader().Transfer(&transferReq{Shard: s.GetId(), To: to}, func(*sharddpb.Operation, *refusal.Error) { started++ })
	}
	c.until("the transfers to start", func() bool { return started == layout.MaxRunning })
	c.refuses(&splitReq{Shard: first}, refusal.Busy, "256 operations are running")
	c.do(&dropReq{Name: "s"})
	equal(t, "running", len(c.leader().layout.Operations.Running), 0)
}
