package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

const renaming = "refused for machine tally: it lacks the stored count and adds total"

func (s *story) awaitRefusal(group base.GroupID, nodes ...*node) {
	for _, n := range nodes {
		s.until("refuse the build of "+n.name, func() bool { return strings.Contains(s.status(n, group).GetProblem(), renaming) })
	}
}

func (s *story) awaitRecord(group base.GroupID, nodes ...*node) {
	for _, n := range nodes {
		s.until("have "+n.name+" store a schema", func() bool { return s.onDisk(n, group).state.Schema != "" })
	}
}

func (s *story) awaitFirstKey(group base.GroupID, nodes ...*node) {
	for _, n := range nodes {
		s.until("have "+n.name+" store a key", func() bool { return s.onDisk(n, group).state.StoredSchema() != "" })
	}
}

// sign stores a key that the oracle does not follow, so that its space can be dropped and made again.
func (s *story) sign() *route.Outcome {
	var outcome *route.Outcome
	request := route.Request{Kind: route.Command, Space: spaceName, Machine: machineName, Operation: opSign, Key: "card", Argument: []byte("{}")}
	s.clients[0].call(request, s.patience, func(o route.Outcome) { outcome = &o })
	s.until("sign the card", func() bool { return outcome != nil })
	return outcome
}

// refusesStaleRead expects a node to answer no query, even one that asks nothing of the others.
func (s *story) refusesStaleRead(n *node, group base.GroupID) {
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, opCount, low, []byte("{}"))
	receipt := s.receipt(s.submit(n, group, &sharddpb.Parcel{Queries: section, Read: sharddpb.Read_READ_STALE}))
	s.expect(strings.Contains(receipt.GetRefusal().GetMessage(), renaming), "%s answered %v", n.name, receipt)
}

func TestRenamingBuildIsRefusedAndTheOthersServe(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		group := s.space()[0]
		s.add(low)
		s.reissue(renamed, n1)
		s.awaitProblem("parked on n1: this node's build is " + renaming)
		s.refusesStaleRead(n1, group)
		s.expect(s.add(low) == 2, "the count was lost")
		s.reissue(usual, n1)
		s.lead(group, n1)
		s.expect(s.add(low) == 3, "the count was lost")
	})
}

func TestRenamingBuildOnEveryNodeServesNothing(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		tell(t, nodes, nil, func(s *story) {
			group := s.createSpace(nodes)[0]
			s.add(low)
			leaderless := s.hold(func(p packet) bool { return p.Group == base.ControllerGroup })
			s.reissue(renamed, s.nodes...)
			waiting := s.startAdd(s.clients[0], low)
			s.awaitRefusal(group, s.nodes...)
			s.passTimeouts(4)
			for _, n := range s.nodes {
				s.refusesStaleRead(n, group)
			}
			s.expect(waiting.outcome == nil, "a command ended with %+v", waiting.outcome)
			s.lift(leaderless)
			s.within("have the status name the field", func() bool {
				c := s.operator.leader()
				return c != nil && slices.ContainsFunc(c.Status().GetProblems(), func(p string) bool { return strings.Contains(p, renaming) })
			})
			s.reissue(usual, s.nodes...)
			s.expect(s.result(waiting) == 2, "the count was lost")
		})
	}
}

func TestRenamingBuildThatMissedTheRecordParksAtIt(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, _, n3 := s.three()
		absent := s.hold(func(p packet) bool { return p.Group > base.ControllerGroup && p.touches(n3) })
		group := s.createSpace(3)[0]
		s.add(low)
		s.expect(s.onDisk(n3, group).state.Schema == "", "n3 has the record already")
		s.reissue(renamed, n3)
		s.lift(absent)
		s.add(low)
		s.awaitRefusal(group, n3)
		s.reissue(usual, n3)
	})
}

func TestLeaderRecordsItsSchemaBeforeItEvaluates(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		s.add(low)
		was := s.onDisk(n1, group).state.Schema
		s.reissue(wider, n2)
		s.passTimeouts(2)
		s.transfer(group, n2)
		s.until("elect n2", func() bool { return s.leader(group) == n2 })
		s.expect(s.resultOf(s.submitCommand(n2, group, s.pack(opAdd, low, 1, 1))).Status == wire.OK, "the command failed")
		s.expect(s.onDisk(n2, group).state.Schema != was, "the new member is not recorded")
		s.lead(group, n1)
		s.expect(s.add(low) == 3, "the older build lost the count")
	})
}

func TestOlderBuildKeepsAMemberThatItLacks(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		s.reissue(wider, n2)
		s.passTimeouts(2)
		for _, step := range []struct {
			leader *node
			want   string
		}{{n2, `{"Signatures":1,"ByWider":1}`}, {n1, `{"Signatures":2}`}, {n2, `{"Signatures":3,"ByWider":2}`}} {
			s.lead(group, step.leader)
			outcome := s.sign()
			s.expect(string(outcome.Result) == step.want, "%s gave %s, %v", step.leader.name, outcome.Result, outcome.Err)
		}
	})
}

func TestRefusedBuildLeavesItsSchemaInNoNewShard(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		n1, group := s.nodes[0], s.createSpace(1)[0]
		s.add(low)
		s.awaitFirstKey(group, n1)
		s.reissue(renamed, n1)
		create := s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.CreateSpace(&sharddpb.CreateSpaceRequest{RequestId: id, Name: reusedName, Machine: machineName}, reply)
		})
		s.awaitRefusal(group+1, n1)
		s.reissue(usual, n1)
		s.succeeds(create)
		s.awaitRecord(group+1, n1)
		s.expect(s.status(n1, group+1).GetProblem() == "", "the new shard refuses the right build")
	})
}

func TestDroppingTheSpaceLetsARenamingBuildStartAfresh(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		n1, group := s.nodes[0], s.createSpace(1)[0]
		s.sign()
		s.awaitFirstKey(group, n1)
		s.reissue(renamed, n1)
		create := s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.CreateSpace(&sharddpb.CreateSpaceRequest{RequestId: id, Name: reusedName, Machine: machineName}, reply)
		})
		s.awaitRefusal(group+1, n1)
		s.drop(spaceName)
		s.succeeds(create)
		s.awaitRecord(group+1, n1)
		s.drop(reusedName)
		s.reissue(usual, n1)
		s.createSpace(1)
	})
}

func TestSplitAndMergeKeepTheRecordedSchemas(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		left := s.space()[0]
		s.succeeds(s.split(left, middle))
		right := s.shards()[1]
		s.add(low)
		s.add(high)
		s.lead(right, n1)
		s.reissue(wider, n2)
		s.passTimeouts(2)
		s.lead(right, n2)
		s.add(high)
		wide := s.onDisk(n2, right).state.Schema
		s.expect(wide != s.onDisk(n2, left).state.Schema, "both halves have the same record")
		s.succeeds(s.merge(left))
		s.expect(s.onDisk(n1, left).state.Schema == wide, "the merge lost the right half's record")
	})
}

func TestReplicaIsNotMovedToARenamingBuild(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		n1, n2, _ := s.three()
		n4, group := s.nodes[3], s.space()[0]
		s.add(low)
		s.reissue(renamed, n4)
		s.passTimeouts(2)
		op := s.outcome(s.move(group, n1, n2, n4))
		s.expect(op.GetState() != sharddpb.Operation_STATE_DONE, "a refused build was made a voter")
		s.arose(event.BuildRefused)
		s.reissue(usual, n4)
	})
}

func TestBlankShardTakesTheRightBuildAfterAWrongOne(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		tell(t, nodes, nil, func(s *story) {
			s.reissue(renamed, s.nodes...)
			group := s.createSpace(nodes)[0]
			s.awaitRecord(group, s.nodes...)
			s.reissue(usual, s.nodes...)
			s.expect(s.add(low) == 1, "the right build cannot count")
			s.awaitFirstKey(group, s.nodes...)
			s.reissue(renamed, s.nodes...)
			s.awaitRefusal(group, s.nodes...)
			s.reissue(usual, s.nodes...)
			s.expect(s.add(low) == 2, "the count was lost")
		})
	}
}

func TestRenamingFollowerAnswersNothingFromTheFirstKey(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, n3 := s.three()
		group := s.space()[0]
		s.lead(group, n1)
		s.awaitRecord(group, n3)
		s.reissue(renamed, n3)
		s.passTimeouts(2)
		s.expect(s.status(n3, group).GetProblem() == "", "a blank shard refuses a build")

		// The query waits for the entry, so one job has them both.
		behind := s.hold(func(p packet) bool { return p.Group == group && p.touches(n3) && len(p.Entries) > 0 })
		s.add(low)
		read := s.submitRead(n3, group, low)
		s.pass(s.tuning.Tick)
		s.lift(behind)
		receipt := s.receipt(read)
		s.expect(strings.Contains(receipt.GetRefusal().GetMessage(), renaming), "n3 answered %v", receipt)
		s.reissue(usual, n3)
	})
}

// loseASpace makes a space with one key, backs it up and drops it, so that only the backup has its schema.
func (s *story) loseASpace(replicas int) *restoration {
	s.createSpace(replicas)
	s.sign()
	r := s.finishBackup(s.beginBackup()).newRestoration()
	s.drop(spaceName)
	return r
}

func (s *story) drop(space string) {
	s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: space}, reply)
	}))
}

func TestRestoreIntoARenamingBuildIsRefusedUpFront(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		s.createSpace(1)
		s.add(low)
		r := s.finishBackup(s.beginBackup()).newRestoration()
		s.reissue(renamed, s.nodes...)
		s.refusedWith(renaming, r.request)
		s.reissue(usual, s.nodes...)
		r.begin(s.request(r.request))
		s.finishRestore(r)
		s.expect(s.countIn(r, low) == "1", "the count was lost")
	})
}

func TestRenamingLeaderRefusesARestoresFirstLoad(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		n1, r := s.nodes[0], s.loseASpace(1)
		r.begin(s.request(r.request))
		group := s.shardBeing(r)
		s.awaitRecord(group, n1)
		was := s.onDisk(n1, group).state.Schema
		s.reissue(renamed, n1)
		s.until("record the renamed edition", func() bool { return s.onDisk(n1, group).state.Schema != was })
		s.repeat("have a load refused", r.load, func() bool { return r.op == 0 })
		s.expect(s.onDisk(n1, group).state.Loading.Loads == 0, "a build took a load that it would misread")

		s.reissue(usual, n1)
		r.begin(s.request(r.request))
		s.finishRestore(r)
		s.drop(r.name)
		s.createSpace(1)
	})
}

func TestRenamingFollowerParksAtARestoresFirstLoad(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, n3 := s.three()
		r := s.loseASpace(3)
		r.begin(s.request(r.request))
		group := s.shardBeing(r)
		s.awaitRecord(group, s.nodes...)
		s.lead(group, n1)
		s.reissue(renamed, n3)
		s.loadUntil(r, len(r.loads)-1)
		s.awaitRefusal(group, n3)
		s.reissue(usual, n3)
		s.finishRestore(r)
		s.drop(r.name)
		s.createSpace(3)
	})
}

// shardBeing returns the first shard that a restore makes.
func (s *story) shardBeing(r *restoration) base.GroupID {
	shard, why := s.operator.leader().RestoredShard(base.OpID(r.op), 0)
	s.expect(why == nil, "the restore has no shard: %v", why)
	return shard.Shard.Group
}
