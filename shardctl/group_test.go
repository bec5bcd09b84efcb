package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl/layout"
)

// fakeGroup is a shard that obeys orders as the protocol says, with no log.
type fakeGroup struct {
	base.Descriptor
	leader base.NodeID
	term   base.Term
	// keys, if not empty, lead the middles that it reports. Each is new, as under a live load.
	keys     base.Position
	measured byte
	// leaderless stops elections, copying keeps learners behind, and stubborn ignores transfers.
	leaderless, copying, stubborn bool

	// merging is the attempt that has begun. It commits at the next tick, unless stalled is set.
	merging    *pb.Merge
	stalled    bool
	mergesOver uint64

	bytes  uint64
	rate   float64
	hotKey []byte
	stuck  []uint64
}

func (c *cluster) live(id base.NodeID) bool { return !c.node(id).dead }

func (c *cluster) quorate(g *fakeGroup) bool {
	return layout.Majority(layout.NodesOf(g.Config.Voters), c.live) && (!g.Config.Joint() || layout.Majority(layout.NodesOf(g.Config.Outgoing), c.live))
}

func (c *cluster) tickGroup(g *fakeGroup) {
	if g.leaderless || !c.quorate(g) {
		c.lead(g, 0)
		return
	}
	if g.leader == 0 || (g.Config.Joint() && !slices.Contains(layout.NodesOf(g.Config.Voters), g.leader)) {
		voters := slices.DeleteFunc(layout.NodesOf(g.Config.Voters), func(id base.NodeID) bool { return !c.live(id) })
		c.lead(g, voters[c.rand.IntN(len(voters))])
	} else if g.Config.Joint() {
		g.Config.Outgoing = nil
		g.Config.Index++
	} else if g.merging != nil && !g.stalled {
		c.commitMerge(g)
	}
}

func (g *fakeGroup) is(side *pb.Merge_Side) bool {
	return g != nil && g.Config.Settled() && uint64(g.Epoch) == side.GetEpoch() && uint64(g.Config.Index) == side.GetConfigIndex()
}

func (c *cluster) stepMerge(g *fakeGroup, step *pb.MergeStep) {
	switch merge := step.GetMerge(); {
	case merge.GetAttempt() <= g.mergesOver:
	case step.GetStep() == pb.MergeStep_STEP_ABORT:
		g.merging, g.mergesOver = nil, merge.GetAttempt()
	case g.is(merge.GetLeft()):
		g.merging = merge
	}
}

func (c *cluster) commitMerge(g *fakeGroup) {
	right := c.groups[base.GroupID(g.merging.GetRight().GetShard())]
	if right.is(g.merging.GetRight()) {
		if !layout.SameNodes(layout.NodesOf(g.Config.Voters), right.Config.Voters) || g.Span.End != right.Span.Start {
			c.t.Fatalf("told to merge %+v and %+v", g.Descriptor, right.Descriptor)
		}
		g.Epoch, g.Span.End, g.bytes = max(g.Epoch, right.Epoch)+1, right.Span.End, g.bytes+right.bytes
		delete(c.groups, right.Group)
	}
	g.merging, g.mergesOver = nil, g.merging.GetAttempt()
}

func (c *cluster) lead(g *fakeGroup, leader base.NodeID) {
	former := g.leader
	if g.leader = leader; leader != 0 {
		g.term++
		c.node(leader).report(g)
	}
	if former != 0 {
		c.node(former).report(g)
	}
}

func (n *fakeNode) reports(groups ...*fakeGroup) *pb.Note {
	n.serial++
	batch := &pb.Reports{Serial: n.serial, Boot: n.boot}
	for _, g := range groups {
		report := &pb.Report{
			Shard: wire.DescriptorProto(g.Descriptor), Term: uint64(g.term), Leading: g.leader == n.id, MergesOver: g.mergesOver,
			Bytes: g.bytes, Measured: true, WritesPerSecond: g.rate, HotKey: g.hotKey, Stuck: g.stuck,
		}
		for _, m := range g.Config.Members() {
			if !n.Live(m.Node) || (g.copying && !g.Config.Votes(m)) {
				report.Behind = append(report.Behind, uint64(m.Node))
			}
		}
		batch.Reports = append(batch.Reports, report)
	}
	return &pb.Note{Body: &pb.Note_Reports{Reports: batch}}
}

func (n *fakeNode) report(groups ...*fakeGroup) {
	if to, _ := n.Leader(); to != 0 && len(groups) > 0 {
		n.Send(to, n.reports(groups...))
	}
}

func (n *fakeNode) obey(order *pb.Order) {
	c, group := n.cluster, base.GroupID(order.GetShard())
	g := c.groups[group]
	if create := order.GetCreate(); create != nil && g == nil {
		g = &fakeGroup{Descriptor: wire.DescriptorOf(create.GetShard()), term: base.InitialTerm, bytes: 100}
		c.groups[group] = g
	}
	if order.GetCreate() != nil && g.term == base.InitialTerm && g.Config.Voters[0].Node == n.id && c.quorate(g) {
		c.lead(g, n.id)
	}
	if g == nil || g.leader != n.id {
		return
	}
	switch wish := order.GetWish().(type) {
	case *pb.Order_Measure:
		measured := &pb.Measured{Shard: uint64(group), Epoch: uint64(g.Epoch), ByLoad: wish.Measure.GetByLoad()}
		if g.measured++; g.keys != "" && (!measured.GetByLoad() || (g.rate > 0 && g.hotKey == nil)) {
			measured.Middle = append([]byte(g.keys), g.measured)
		}
		if to, _ := n.Leader(); to != 0 {
			n.Send(to, &pb.Note{Body: &pb.Note_Measured{Measured: measured}})
		}
	case *pb.Order_Split:
		c.split(g, wish.Split)
	case *pb.Order_Merge:
		c.stepMerge(g, wish.Merge)
	case *pb.Order_Reconfigure:
		c.reconfigure(g, wish.Reconfigure)
	case *pb.Order_Transfer:
		if to := base.NodeID(wish.Transfer); !g.stubborn && to != n.id && c.live(to) && slices.Contains(layout.NodesOf(g.Config.Voters), to) {
			c.lead(g, to)
		}
	}
	n.report(g)
}

func (c *cluster) split(g *fakeGroup, split *pb.Split) {
	if base.Epoch(split.GetEpoch()) != g.Epoch || !g.Config.Settled() || g.merging != nil {
		return
	}
	g.Epoch++
	g.bytes, g.rate = g.bytes/2, g.rate/2
	right := &fakeGroup{Descriptor: g.Descriptor, term: base.InitialTerm, bytes: g.bytes, rate: g.rate}
	right.Group, right.Config.Index = base.GroupID(split.GetRight()), base.InitialIndex
	g.Span.End, right.Span.Start = base.Position(split.GetAt()), base.Position(split.GetAt())
	c.groups[right.Group] = right
}

func (c *cluster) reconfigure(g *fakeGroup, step *pb.Reconfigure) {
	next := g.Config
	if base.Index(step.GetConfigIndex()) != next.Index || next.Joint() || g.merging != nil {
		return
	}
	var voters, learners []base.Member
	for _, node := range layout.ConvertIDs[base.NodeID](step.GetNodes()) {
		m, holds := next.On(node)
		if !holds {
			m = base.Member{Node: node, Replica: next.NextReplica}
			next.NextReplica++
		}
		if voters = append(voters, m); !next.Votes(m) {
			learners = append(learners, m)
		}
	}
	behind := slices.ContainsFunc(learners, func(m base.Member) bool { return g.copying || !c.live(m.Node) })
	switch {
	case !layout.SameNodes(layout.NodesOf(learners), next.Learners):
		next.Learners = learners
	case !behind && !layout.SameNodes(layout.NodesOf(voters), next.Voters):
		next.Voters, next.Outgoing, next.Learners = voters, next.Voters, nil
	default:
		return
	}
	next.Index++
	g.Config = next
}
