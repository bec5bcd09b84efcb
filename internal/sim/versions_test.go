package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// roll restarts nodes with a build, one at a time.
func (s *story) roll(build base.Version, nodes ...*node) {
	for _, n := range nodes {
		n.install(build)
		s.within("record the build of "+n.name, func() bool { return s.operator.idle() && s.recorded(n) == build })
	}
}

func (s *story) tally() *sharddpb.MachineStatus {
	s.until("find the controller", func() bool { return s.operator.leader() != nil })
	return s.operator.leader().ListMachines().GetMachines()[0]
}

func (s *story) recorded(n *node) base.Version {
	for _, build := range s.tally().GetBuilds() {
		if build.GetNode() == n.name {
			return base.Version(build.GetVersion())
		}
	}
	return noMachine
}

func upgradeTo(version base.Version) func(*shardctl.Controller, []byte, shardctl.Reply) {
	return func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Upgrade(&sharddpb.UpgradeRequest{RequestId: id, Machine: machineName, Version: uint32(version)}, reply)
	}
}

func (s *story) upgrade(version base.Version) {
	s.succeeds(s.request(upgradeTo(version)))
	s.rollout.complete = version
}

// refusedWith puts a request to the controller until it gets an answer that will not change.
func (s *story) refusedWith(text string, put func(*shardctl.Controller, []byte, shardctl.Reply)) {
	why := &refusal.Error{}
	s.within("be refused", func() bool {
		if c := s.operator.leader(); c != nil && why.GetCode() != refusal.Conflict {
			put(c, nil, func(op *sharddpb.Operation, refused *refusal.Error) {
				s.expect(op == nil, "the controller agreed to %s", op.GetPlan())
				why = refused
			})
		}
		return why.GetCode() == refusal.Conflict
	})
	s.expect(strings.Contains(why.GetMessage(), text), "the refusal was %v", why)
}

// addNew reports whether version 2's command went through.
func (s *story) addNew(key string) (ok bool) {
	ended := false
	s.clients[0].addAs(2, key, func(answered bool) { ok, ended = answered, true })
	s.until("end a command", func() bool { return ended })
	return ok
}

// submitNew hands a node version 2's command, as the only one of its client.
func (s *story) submitNew(n *node, group base.GroupID) *slip {
	command := s.pack(addSince(2), low, 1, 1)
	s.history.calls[command.id].op = opAdd
	return s.submitCommand(n, group, command)
}

func (s *story) awaitVersion(version base.Version, group base.GroupID, nodes ...*node) {
	for _, n := range nodes {
		s.within("have "+n.name+" store the version", func() bool { return s.onDisk(n, group).state.Version == version })
	}
}

func (s *story) awaitProblem(text string) {
	s.within("have the status say "+text, func() bool {
		c := s.operator.leader()
		return c != nil && c.Status().GetHealthy() &&
			slices.ContainsFunc(c.Status().GetProblems(), func(problem string) bool { return strings.Contains(problem, text) })
	})
}

func TestNewOperationIsRefusedUntilTheUpgrade(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.roll(2, n1, n2)
		s.refusedWith("n3 has version 1", upgradeTo(2))
		for _, c := range []struct {
			leader *node
			says   string
		}{{n1, `"add2" needs version 2`}, {n3, "node n3 has version 1"}} {
			s.lead(group, c.leader)
			s.add(low)
			last := s.status(c.leader, group).GetLast()
			why := s.receipt(s.submitNew(c.leader, group)).GetRefusal()
			s.expect(why.GetCode() == refusal.UnknownOperation && strings.Contains(why.GetMessage(), c.says), "%s answered %v", c.leader.name, why)
			s.expect(s.status(c.leader, group).GetLast() == last, "the command entered the log")
		}
		s.roll(2, n3)
		s.expect(!s.addNew(low), "the builds alone brought version 2 into force")

		s.upgrade(2)
		s.expect(s.addNew(low) && s.add(low) == 4, "the new command did not run once")
		s.refusedWith("a version never goes down", upgradeTo(1))
		s.refusedWith("not every node can run version 3", upgradeTo(3))
	})
}

func TestFollowerThatMissedAnUpgradeDoesNotRefuseItsOperations(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, n3 := s.three()
		group := s.space()[0]
		s.roll(2, s.nodes...)
		s.lead(group, n1)
		shunned := s.shun(n3, group)
		s.upgrade(2)
		answer := s.submitNew(n3, group)
		s.lift(shunned)
		why := s.receipt(answer).GetRefusal()
		s.expect(why != nil && why.GetCode() != refusal.UnknownOperation, "n3 answered %v", why)
	})
}

func TestWrongBuildParksUntilTheRightOneIsBack(t *testing.T) {
	for build, says := range map[base.Version]string{noMachine: `lacks machine "tally"`, 1: "a version never goes down"} {
		tell(t, 3, nil, func(s *story) {
			n1 := s.nodes[0]
			group := s.space()[0]
			s.roll(2, s.nodes...)
			s.upgrade(2)
			s.lead(group, n1)
			s.add(low) // the client now takes n1 for the leader
			s.roll(build, n1)
			s.awaitProblem(says)
			s.expect(s.addNew(low), "the other replicas did not serve")
			s.lead(base.ControllerGroup, n1)

			s.roll(2, n1)
			s.lead(group, n1)
			s.expect(s.add(low) == 3, "n1 did not resume")
		})
	}
}

func TestOldBuildThatReturnsParksAtTheUpgrade(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n3 := s.nodes[2]
		group := s.space()[0]
		s.roll(2, s.nodes...)
		n3.kill()
		s.upgrade(2)
		s.add(low)
		n3.install(1)
		n3.start()
		s.awaitProblem("parked on n3")
		s.arose(event.BuildOutgrown)
		s.expect(s.status(n3, group).GetApplied() < s.status(s.leader(group), group).GetApplied(), "n3 went on applying")
		s.roll(2, n3)
	})
}

func TestVersionCarriesThroughSplitSnapshotAndNewSpaces(t *testing.T) {
	tell(t, 4, shortLogs, func(s *story) {
		group := s.space()[0]
		s.roll(2, s.nodes...)
		s.upgrade(2)
		right := base.GroupID(s.succeeds(s.split(group, middle)).GetRight())
		s.succeeds(s.move(right, s.nodes[1:]...))
		s.awaitVersion(2, right, s.nodes[1:]...)

		s.roll(3, s.nodes...)
		s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.CreateSpace(&sharddpb.CreateSpaceRequest{RequestId: id, Name: "later", Machine: machineName, Replicas: 4}, reply)
		}))
		s.awaitVersion(2, s.oracle.lastGroup, s.nodes...)
	})
}

func TestMergeInAnUpgradeTakesTheHigherVersion(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		left, right := s.twoShards()
		s.roll(2, s.nodes...)
		s.lead(base.ControllerGroup, s.nodes[0])
		s.lead(left, s.nodes[1])
		s.hold(func(p packet) bool {
			return p.note.GetOrder().GetUpgrade() != nil && base.GroupID(p.note.GetOrder().GetShard()) == left
		})
		op := s.request(upgradeTo(2))
		s.awaitVersion(2, right, s.nodes...)
		s.expect(s.addNew(high) && !s.addNew(low) && s.tally().GetShardsBehind() == 1, "the shards are not one version apart")
		s.succeeds(s.merge(left))
		s.expect(s.addNew(high), "the key went back a version")
		s.succeeds(op)
	})
}

func TestNoReplicaIsPlacedWhereItWouldPark(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		n3, n4 := s.nodes[2], s.nodes[3]
		group := s.space()[0]
		s.roll(2, s.nodes...)
		s.upgrade(2)
		s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.SetSpace(&sharddpb.SetSpaceRequest{RequestId: id, Name: spaceName, Replicas: new(uint32(4))}, reply)
		}))
		s.roll(1, n4)
		s.refusedWith("needs version 2", func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.Move(&sharddpb.MoveRequest{RequestId: id, Shard: uint64(group), From: n3.name, To: n4.name}, reply)
		})
		s.refusedWith("n4 has version 1", func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.CreateSpace(&sharddpb.CreateSpaceRequest{RequestId: id, Name: "wide", Machine: machineName, Replicas: 4}, reply)
		})

		s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.Unpin(&sharddpb.UnpinRequest{RequestId: id, Shard: uint64(group)}, reply)
		}))
		s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.SetBalancer(&sharddpb.SetBalancerRequest{RequestId: id, On: new(true)}, reply)
		}))
		s.passTimeouts(15)
		s.expect(s.reached[event.ReplicaParked] == 0 && !s.holds(n4, group), "the balancer used n4")
		n4.install(2)
		s.awaitVersion(2, group, n4)
	})
}

func TestRestoreTakesTheVersionInForceAndNoLaterData(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		s.createSpace(1)
		a := s.finishBackup(s.beginBackup())
		a.spaces[0].Parts[0].Extent.Version = 2
		r := a.newRestoration()
		s.refusedWith("the data needs version 2", r.request)
		s.roll(2, s.nodes...)
		s.upgrade(2)
		r.begin(s.request(r.request))
		s.finishRestore(r)
		s.awaitVersion(2, s.oracle.lastGroup, s.nodes...)
	})
}
