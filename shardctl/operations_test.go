package shardctl

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

// checkRecorded fails unless the layout shows every shard exactly as it is.
func (c *cluster) checkRecorded() {
	c.t.Helper()
	for group, g := range c.groups {
		d, gone, ok := c.leader().Shard(group)
		if !ok || (!gone && !g.Config.Settled()) {
			c.t.Fatalf("shard %d is left behind: %+v", group, g.Descriptor)
		}
		if !gone {
			equal(c.t, "descriptor", d, g.Descriptor)
		}
	}
}

// failOver kills the controller's leader, and starts it again once another has taken over.
func (c *cluster) failOver() {
	victim := c.leader()
	victim.kill()
	c.leader()
	victim.start()
}

func TestOperationsOutliveTheLeaderAtEveryStep(t *testing.T) {
	id := []byte("once")
	for name, test := range map[string]struct {
		req   proto.Message
		check func(*cluster)
	}{
		"create": {&createReq{RequestId: id, Name: "t", Hash: 3}, func(c *cluster) { equal(c.t, "shards", len(c.shards("t")), 3) }},
		"drop":   {&dropReq{RequestId: id, Name: "s"}, func(c *cluster) { equal(c.t, "shards", len(c.shards("")), 0) }},
		"split":  {&splitReq{RequestId: id, Shard: first}, func(c *cluster) { equal(c.t, "shards", len(c.shards("s")), 2) }},
		"move": {&moveReq{RequestId: id, Shard: first, Replicas: []string{"n3", "n4"}, Confirm: true}, func(c *cluster) {
			equal(c.t, "voters", c.shards("s")[0].GetVoters(), []string{"n3", "n4"})
		}},
		"transfer": {&transferReq{RequestId: id, Shard: first, To: "n3"}, func(c *cluster) { equal(c.t, "leader", c.groups[first].leader, 3) }},
		"remove": {&nodeReq{RequestId: id, Name: "n1", Change: remove}, func(c *cluster) {
			equal(c.t, "voters", c.shards("s")[0].GetVoters(), []string{"n2", "n3", "n4"})
			equal(c.t, "retired", c.leader().Retired(1), true)
		}},
		"drain": {&nodeReq{RequestId: id, Name: "n2", Change: drain}, func(c *cluster) {
			equal(c.t, "states", c.states(), "active drained active active")
			equal(c.t, "controller", c.leader().Status().GetControllerVoters(), []string{"n1", "n3", "n4"})
		}},
		"controller": {&moveReq{RequestId: id, Shard: 1, From: "n1", To: "n4"}, func(c *cluster) {
			equal(c.t, "voters", c.leader().Status().GetControllerVoters(), []string{"n2", "n3", "n4"})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			// A node's change is a run of moves, whose every step has a case of its own.
			stride := 1
			if _, long := test.req.(*nodeReq); long {
				stride = 5
			}
			for steps, ended := 0, false; !ended; steps += stride {
				c := withSpace(t, 4)
				c.rand = rand.New(rand.NewPCG(uint64(steps), 0))
				c.groups[first].keys = "m"
				next := c.leader().layout.Counters.Operation + 1
				submit(c.leader(), test.req, func(*sharddpb.Operation, *refusal.Error) {})
				for range steps {
					c.step()
				}
				op := c.leader().layout.Operations.ByID[next]
				ended = op.Exists() && !op.Running()
				c.failOver()

				equal(t, fmt.Sprintf("operation, after a kill at step %d", steps), base.OpID(c.do(test.req).GetId()), next)
				c.pass(2)
				test.check(c)
				c.checkRecorded()
			}
		})
	}
}

func TestOperationsEndOnAnUnreliableNetwork(t *testing.T) {
	for seed := range uint64(20) {
		// The name of a failed subtest, given to -run, replays it.
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := withSpace(t, 5)
			c.rand, c.unreliable = rand.New(rand.NewPCG(seed, 0)), true
			name := func() string { return fmt.Sprint("n", 1+c.rand.IntN(len(c.nodes))) }
			var started []*sharddpb.Operation
			for range 60 {
				shards := c.shards("s")
				s := shards[c.rand.IntN(len(shards))]
				if g := c.groups[base.GroupID(s.GetId())]; g != nil {
					g.keys = base.Position(s.GetStart())
				}
				target := []uint64{s.GetId(), s.GetId(), 1}[c.rand.IntN(3)]
				submit(c.leader(), []proto.Message{
					&splitReq{Shard: s.GetId()},
					&splitReq{Shard: s.GetId(), At: []byte{byte(c.rand.IntN(256))}},
					&moveReq{Shard: target, From: name(), To: name()},
					&moveReq{Shard: target, Replicas: []string{name(), name(), name()}},
					&transferReq{Shard: target, To: name()},
					&createReq{Name: name(), Hash: 2},
					&dropReq{Name: name()},
					&mergeReq{Shard: s.GetId()},
					&cancelReq{Id: uint64(c.leader().layout.Counters.Operation)},
				}[c.rand.IntN(9)], func(op *sharddpb.Operation, _ *refusal.Error) {
					if op != nil {
						started = append(started, op)
					}
				})
				for range c.rand.IntN(100) {
					c.step()
				}
				if n := c.nodes[c.rand.IntN(len(c.nodes))]; c.rand.IntN(3) == 0 {
					n.kill()
					c.pass(c.rand.IntN(3))
					n.start()
				}
			}
			if len(started) == 0 {
				t.Fatal("no operation started")
			}
			for _, op := range started {
				c.wait(op)
			}
			c.unreliable = false
			c.pass(electionTicks)
			c.checkRecorded()
			equal(t, "problems", c.leader().Status().GetProblems(), nil)
			for _, n := range c.nodes {
				equal(t, "version", n.Version(), c.leader().Version())
			}
		})
	}
}

func TestHalvesAreRecordedTogetherInEitherOrder(t *testing.T) {
	for _, silent := range []base.GroupID{first, first + 1} {
		c := withSpace(t, 3)
		c.do(&moveReq{Shard: first, From: "n1", To: "n1"})
		op := c.begin(&splitReq{Shard: first, At: []byte("m")})
		c.intercept = func(_, _ base.NodeID, note *pb.Note) bool {
			if batch := note.GetReports(); batch != nil {
				batch.Reports = slices.DeleteFunc(batch.Reports, func(r *pb.Report) bool { return r.GetShard().GetShard() == uint64(silent) })
			}
			return true
		}
		c.pass(electionTicks)
		equal(t, "starts", c.starts("s"), []string{"", "m"})
		if silent != first {
			equal(t, "step", c.operation(op).GetStep(), "waiting for shard 3 to have a leader")
			guess, _, _ := c.leader().Shard(silent)
			equal(t, "a guess proves a removal", guess.Config.Removed(base.Member{Node: 3, Replica: 1}), false)
		}
		c.intercept = nil
		c.succeed(op)
		c.checkRecorded()
		equal(t, "the right half is pinned", c.shards("s")[1].GetPinned(), true)
	}
}

func TestSplitOfAShardWithNoMiddle(t *testing.T) {
	c := withSpace(t, 3)
	contains(t, c.wait(c.begin(&splitReq{Shard: first})).GetError(), "give --at")

	c.do(&createReq{Name: "h", Hash: 1})
	left := c.shards("h")[0].GetId()
	op := c.do(&splitReq{Shard: left})
	equal(t, "plan", op.GetPlan(), "split shard 4 at the middle of its data, hash 8000000000000000")
	c.do(&splitReq{Shard: left})
	c.do(&splitReq{Shard: op.GetRight()})
	equal(t, "starts", c.starts("h"), []string{"", string(hashBound(1 << 62)), string(hashBound(2 << 62)), string(hashBound(3 << 62))})
}

func TestSplitOfAHashedShardAtAKey(t *testing.T) {
	c := newCluster(t, "")
	c.do(&createReq{Name: "h", Hash: 1})
	c.do(&splitReq{Shard: first, At: []byte("alice")})
	equal(t, "starts", c.starts("h"), []string{"", string(base.Space{Hashed: true}.Position("alice"))})
}

func TestRequestForWhatAlreadyIsEndsAtOnce(t *testing.T) {
	c := withSpace(t, 3)
	equal(t, "move", c.begin(&moveReq{Shard: first, Replicas: []string{"n3", " n1", "n2"}}).GetState(), sharddpb.Operation_STATE_DONE)
	equal(t, "pinned", c.shards("s")[0].GetPinned(), true)
	equal(t, "transfer", c.begin(&transferReq{Shard: first, To: "n1"}).GetState(), sharddpb.Operation_STATE_DONE)
}

// stalledMove returns a move from n3 to n4 whose learner has been added and is not catching up.
func stalledMove(t *testing.T) (*cluster, *sharddpb.Operation) {
	c := withSpace(t, 4)
	c.groups[first].copying = true
	op := c.begin(&moveReq{Shard: first, From: "n3", To: "n4"})
	c.pass(2 * moveTimeouts * electionTicks)
	equal(t, "step", c.operation(op).GetStep(), "copying the shard to n4")
	equal(t, "learners", c.shards("s")[0].GetLearners(), []string{"n4"})
	return c, op
}

func TestMoveOutlastsARestartOfItsNewNode(t *testing.T) {
	c, op := stalledMove(t)
	c.node(4).kill()
	c.pass(moveTimeouts * electionTicks / 2)
	c.node(4).start()
	c.groups[first].copying = false
	c.succeed(op)
}

func TestMoveToANodeThatStaysDeadIsUndone(t *testing.T) {
	c, op := stalledMove(t)
	c.node(4).kill()
	equal(t, "error", c.wait(op).GetError(), "n4 did not answer for 10s, so shard 2 stays on n1, n2, n3")
	c.checkRecorded()
}

func TestMoveDoesNotHandTheVoteToADeadMajority(t *testing.T) {
	c := withSpace(t, 4)
	op := c.begin(&moveReq{Shard: first, Replicas: []string{"n3", "n4"}, Confirm: true})
	c.node(3).kill()
	equal(t, "error", c.wait(op).GetError(), "n3 did not answer for 10s, so shard 2 stays on n1, n2, n3")
	c.checkRecorded()
}

func TestMoveThatOnlyRemovesWaitsForItsVoters(t *testing.T) {
	c := withSpace(t, 3)
	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool { return note.GetOrder() == nil }
	op := c.begin(&moveReq{Shard: first, Replicas: []string{"n3"}, Confirm: true})
	c.node(3).kill()
	c.intercept = nil
	c.pass(2 * moveTimeouts * electionTicks)
	equal(t, "step", c.operation(op).GetStep(), "waiting for n3 to answer")
	equal(t, "leader", c.shards("s")[0].GetLeader(), "n1")
	c.missMount(c.node(3))
	contains(t, c.wait(op).GetError(), "n3 (former) did not answer")
}

func TestMoveEndsDoneIfTheJointStepBeatsTheUndo(t *testing.T) {
	c, op := stalledMove(t)
	g := c.groups[first]
	late := &pb.Reconfigure{ConfigIndex: uint64(g.Config.Index), Nodes: []uint64{1, 2, 4}}
	c.node(4).kill()
	c.until("the undo", func() bool { return c.leader().layout.Operations.ByID[base.OpID(op.GetId())].GetUndoing() != "" })
	c.node(4).start()
	g.copying = false
	c.reconfigure(g, late)
	c.succeed(op)
	equal(t, "voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2", "n4"})
}

func TestLearnersFromALateOrderAreRemoved(t *testing.T) {
	for _, splitting := range []bool{false, true} {
		c := withSpace(t, 4)
		g := c.groups[first]
		c.reconfigure(g, &pb.Reconfigure{ConfigIndex: uint64(g.Config.Index), Nodes: []uint64{1, 2, 4}})
		if splitting {
			c.do(&splitReq{Shard: first, At: []byte("m")})
		}
		c.pass(electionTicks)
		c.checkRecorded()
		equal(t, "voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2", "n3"})
	}
}

func TestTransferGivesUp(t *testing.T) {
	c := withSpace(t, 3)
	c.groups[first].stubborn = true
	orders := 0
	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool {
		if note.GetOrder() != nil {
			orders++
		}
		return true
	}
	contains(t, c.wait(c.begin(&transferReq{Shard: first, To: "n2"})).GetError(), "n2 did not become the leader of shard 2 within 5s")
	equal(t, "orders", orders, transferTimeouts*electionTicks/int(repeatTicks)+1)
}

func TestControllerHandsItselfOver(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	c.do(&transferReq{Shard: 1, To: "n3"})
	equal(t, "leader", c.leader().Status().GetControllerLeader(), "n3")
}

func TestEndedOperationsAreTrimmed(t *testing.T) {
	c := newCluster(t, "", "")
	c.do(&createReq{Name: "s"})
	c.node(2).start()
	var last *sharddpb.Operation
	for range layout.KeptOperations + 100 {
		last = c.begin(&transferReq{Shard: first, To: "n1"})
	}
	c.pass(2)
	for _, n := range c.nodes {
		equal(t, "operations", len(n.layout.Operations.Ended[layout.ByOperator]), layout.KeptOperations)
		list, _ := n.ListOperations(&sharddpb.ListOperationsRequest{})
		equal(t, "last listed", list.GetOperations()[len(list.GetOperations())-1].GetId(), last.GetId())
	}
	if stored := c.store.fields.Len(); stored > 2*layout.KeptOperations+20 {
		t.Fatalf("the machine holds %d fields", stored)
	}
	_, refused := c.leader().ListOperations(&sharddpb.ListOperationsRequest{Id: 10})
	contains(t, refused.Error(), "has ended")
	_, refused = c.leader().ListOperations(&sharddpb.ListOperationsRequest{Id: last.GetId() + 1})
	contains(t, refused.Error(), "there is no operation")
}
