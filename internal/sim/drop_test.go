package sim

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// reuse is a story about a name that goes from one space to the next. The controller is on the first five of
// eight nodes, and the first space has one shard, on the other three.
type reuse struct {
	*story
	tickets *tickets
	group   base.GroupID
	// a leads the shard, and b and c follow.
	a, b, c *node
	// mend ends the present partition.
	mend func()
}

func tellOfReuse(t *testing.T, play func(r *reuse)) {
	t.Helper()
	tell(t, 8, nil, func(s *story) {
		s.succeeds(s.move(base.ControllerGroup, s.nodes[:5]...))
		s.createSpace(3)
		s.succeeds(s.move(s.shards()[0], s.nodes[:3]...))
		r := &reuse{story: s, tickets: newTickets(s.world), a: s.nodes[5], b: s.nodes[6], c: s.nodes[7], mend: func() {}}
		s.succeeds(s.request(createReused))
		list, _ := s.operator.leader().ListShards(&sharddpb.ListShardsRequest{Space: reusedName})
		r.group = base.GroupID(list.GetShards()[0].GetId())
		s.succeeds(s.move(r.group, r.a, r.b, r.c))
		s.lead(r.group, r.a)
		s.expect(r.write(), "the first space takes no writes")
		play(r)

		s.rules = nil
		r.mend()
		r.tickets.finish()
	})
}

func createReused(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
	c.CreateSpace(&sharddpb.CreateSpaceRequest{RequestId: id, Name: reusedName, Machine: machineName}, reply)
}

func (r *reuse) drop() {
	r.succeeds(r.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: reusedName}, reply)
	}))
}

// create asks once for a space of the name, and returns the refusal if there is one.
func (r *reuse) create() (why *refusal.Error) {
	r.until("find the controller", func() bool { return r.operator.leader() != nil })
	n, replied := r.operator.serving()[0], false
	n.do(n.life, func() {
		createReused(n.life.host.Controller(), nil, func(_ *sharddpb.Operation, refused *refusal.Error) {
			why, replied = refused, true
		})
	})
	r.until("hear from the controller", func() bool { return replied })
	return why
}

// write reports whether a write was acknowledged. Its client keeps what it has cached of earlier spaces.
func (r *reuse) write() (acknowledged bool) {
	ended := false
	r.tickets.draw(r.clients[0], high, 10*r.electionTimeout(), func(ok bool) { acknowledged, ended = ok, true })
	r.until("end a write", func() bool { return ended })
	return acknowledged
}

// isolate parts some nodes from all the others, in place of any earlier partition. Clients still reach them.
func (r *reuse) isolate(island ...*node) {
	r.mend()
	r.mend = r.sever(func(a, b int) bool {
		return max(a, b) < len(r.nodes) && slices.Contains(island, r.nodes[a]) != slices.Contains(island, r.nodes[b])
	})
}

func TestADroppedSpaceOnIsolatedNodesHoldsItsName(t *testing.T) {
	tellOfReuse(t, func(r *reuse) {
		r.isolate(r.a, r.b, r.c)
		r.drop()
		_ = r.create() // If the name passes, the check of the next write fails.
		r.expect(r.write(), "the isolated nodes stopped serving")

		r.restart(r.operator.serving()[0], r.a, r.b, r.c)
		r.passTimeouts(5)
		r.expect(r.create().GetCode() == refusal.Conflict, "the next controller leader does not hold the name")
		r.write()

		r.isolate()
		r.succeeds(r.request(createReused))
		r.expect(r.write(), "the client is stuck with the old space")
	})
}

func TestADroppedSpaceFreesItsNameOnceAMajorityHasClosed(t *testing.T) {
	tellOfReuse(t, func(r *reuse) {
		r.isolate(r.a)
		r.drop()
		why := r.create()
		r.expect(why == nil, "the first attempt was refused: %v", why)

		// The two that have closed start again with no layout, where they reach only the third.
		r.isolate(r.a, r.b, r.c)
		r.restart(r.b, r.c)
		r.passTimeouts(5)
		r.expect(r.leader(r.group) == nil, "the old shard has found a majority")
		r.write()
	})
}

func TestADroppedSpaceHoldsItsNameUntilTheTombstonesAreStored(t *testing.T) {
	tellOfReuse(t, func(r *reuse) {
		for _, n := range []*node{r.a, r.b, r.c} {
			n.delays = storesNothing
		}
		r.drop()
		why := r.create()

		r.isolate(r.a, r.b, r.c)
		for _, n := range []*node{r.a, r.b, r.c} {
			n.kill()
			n.delays = nil
			n.start()
		}
		r.until("bring the old shard back", func() bool { return r.leader(r.group) != nil })
		r.expect(why != nil, "the name was given away, and the old shard has come back")
	})
}

func TestADroppedSpaceHoldsItsNameForAMoveThatWasNotReported(t *testing.T) {
	tellOfReuse(t, func(r *reuse) {
		// The controller's leader is apart from the shard, since it would hear its own node's reports.
		r.lead(base.ControllerGroup, r.nodes[0])
		r.succeeds(r.move(r.group, r.nodes[2:5]...))
		arrived := func(config base.Config) bool {
			return slices.ContainsFunc(config.Voters, func(m base.Member) bool { return m.Node == r.a.id })
		}
		r.hold(func(p packet) bool {
			return slices.ContainsFunc(p.note.GetReports().GetReports(), func(report *pb.Report) bool {
				return arrived(wire.DescriptorOf(report.GetShard()).Config)
			})
		})
		r.move(r.group, r.a, r.b, r.c)
		r.until("finish the move", func() bool {
			config := r.onDisk(r.a, r.group).state.Config
			return arrived(config) && config.Settled()
		})
		r.expect(r.write(), "the shard takes no writes on its new nodes")
		recorded, _, _ := r.operator.leader().Shard(r.group)
		r.expect(!arrived(recorded.Config), "the controller has heard of the move")

		r.isolate(r.a, r.b, r.c)
		r.drop()
		_ = r.create() // If the name passes, the check of the next write fails.
		r.expect(r.write(), "the isolated nodes stopped serving")
	})
}

func TestADroppedSpaceStaysClosedOnNodesThatMissedASplit(t *testing.T) {
	tellOfReuse(t, func(r *reuse) {
		// Only the leader learns that the split has committed, so only it has the right half.
		committed := base.Index(r.status(r.a, r.group).GetCommit())
		right := r.oracle.lastGroup + 1
		missed := r.hold(func(p packet) bool {
			return p.Group == right || p.Group == r.group && (p.between(r.b, r.c) || p.from == r.a && p.Commit > committed)
		})
		r.split(r.group, middle)
		r.until("split on the leader", func() bool { return r.holds(r.a, right) })
		r.isolate(r.a)
		r.expect(r.status(r.b, right) == nil && r.status(r.c, right) == nil, "a follower has the right half")
		r.drop()
		r.succeeds(r.request(createReused))

		r.isolate(r.a, r.b, r.c)
		r.restart(r.b, r.c)
		r.lift(missed)
		r.passTimeouts(5)
		r.expect(r.leader(right) == nil, "the right half has found a majority")
	})
}
