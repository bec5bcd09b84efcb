package recovery

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func node(id uint64) *sharddpb.Node {
	return &sharddpb.Node{Id: id, Name: fmt.Sprint("n", id), Address: fmt.Sprint("host", id)}
}

// on returns a configuration in which each replica has its node's ID.
func on(index uint64, nodes ...uint64) *sharddpb.Config {
	config := &sharddpb.Config{Index: index, NextReplica: 10}
	for _, id := range nodes {
		config.Voters = append(config.Voters, &sharddpb.Member{Node: id, Replica: id})
	}
	return config
}

// held is a copy of a shard on n1, n2 and n3. span is its bounds around a dash.
func held(shard, epoch uint64, span string, changes ...func(*pb.Copy)) *pb.Copy {
	start, end, _ := strings.Cut(span, "-")
	c := &pb.Copy{Shard: shard, LastTerm: 2, LastIndex: 10, Reach: []byte(end), State: &pb.ShardState{Shard: &sharddpb.Descriptor{
		Shard: shard, Space: &sharddpb.Space{Id: 2, Name: "s"}, Start: []byte(start), End: []byte(end), Epoch: epoch, Config: on(1, 1, 2, 3),
	}}}
	for _, change := range changes {
		change(c)
	}
	return c
}

func last(term, index uint64) func(*pb.Copy) {
	return func(c *pb.Copy) { c.LastTerm, c.LastIndex = term, index }
}

func voters(nodes ...uint64) func(*pb.Copy) {
	return func(c *pb.Copy) { c.State.Shard.Config = on(1, nodes...) }
}

func reshaping(c *pb.Copy) { c.Reshaping = true }

func absorbing(c *pb.Copy) { c.Reshaping, c.Reach = true, nil }

func frozen(c *pb.Copy) { c.FrozenFor, c.State.Merging = 2, &pb.Merging{} }

func survivor(id uint64, copies ...*pb.Copy) *pb.Inventory {
	return &pb.Inventory{Node: node(id), Copies: copies, Standing: &pb.Standing{}, Peers: []*sharddpb.Node{node(1), node(2), node(3)}}
}

func planFor(t *testing.T, survivors ...*pb.Inventory) *pb.RecoveryPlan {
	t.Helper()
	plan, err := makePlan(survivors, []*sharddpb.Node{node(3)}, 100)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// outline gives each shard's span and fate, and the shard and node that it is made from.
func outline(plan *pb.RecoveryPlan) string {
	var lines []string
	for _, s := range plan.GetReport().GetShards() {
		from := "as it is"
		for _, piece := range plan.GetPieces() {
			if piece.GetShard().GetShard() == s.GetId() {
				from = fmt.Sprintf("from %d on %s", piece.GetSource(), s.GetNodes()[0])
			}
		}
		lines = append(lines, fmt.Sprintf("%s-%s %s %s", s.GetStart(), s.GetEnd(), strings.TrimPrefix(s.GetFate().String(), "FATE_"), from))
	}
	return strings.Join(lines, "; ")
}

func TestPlanCoversASpaceFromTheBestCopies(t *testing.T) {
	joint := func(c *pb.Copy) {
		c.Configs = []*sharddpb.Config{on(9, 1, 3, 4)}
		c.Configs[0].Outgoing = on(0, 1, 2, 3).GetVoters()
	}
	for _, c := range []struct {
		name   string
		n1, n2 []*pb.Copy
		// deleted is a shard whose replica has left n2.
		deleted uint64
		want    string
	}{
		{name: "a majority is left", n1: []*pb.Copy{held(2, 1, "-")}, want: "- WHOLE as it is"},
		{name: "a later term beats a longer log",
			n1:   []*pb.Copy{held(2, 1, "-", voters(1, 2, 3, 4), last(2, 50))},
			n2:   []*pb.Copy{held(2, 1, "-", voters(1, 2, 3, 4), last(3, 11))},
			want: "- AT_RISK from 2 on n2"},
		{name: "one side of a joint configuration is lost", n1: []*pb.Copy{held(2, 1, "-", joint)}, want: "- AT_RISK from 2 on n1"},
		{name: "the shard moved away behind a stale copy", n1: []*pb.Copy{held(2, 1, "-")}, deleted: 2, want: "- AT_RISK from 2 on n1"},
		{name: "gaps", n1: []*pb.Copy{held(2, 1, "g-m")}, want: "-g EMPTY from 0 on n2; g-m WHOLE as it is; m- EMPTY from 0 on n1"},
		{name: "a split is only in a log", n1: []*pb.Copy{held(2, 1, "-", reshaping)}, want: "- WHOLE from 2 on n1"},
		{name: "one survivor has yet to split",
			n1:   []*pb.Copy{held(2, 1, "-")},
			n2:   []*pb.Copy{held(2, 2, "-m", last(2, 12)), held(3, 2, "m-")},
			want: "-m WHOLE from 2 on n2; m- WHOLE as it is"},
		{name: "only the unsplit parent has the right half",
			n1:   []*pb.Copy{held(2, 1, "-")},
			n2:   []*pb.Copy{held(2, 2, "-m", last(2, 12))},
			want: "-m WHOLE from 2 on n2; m- AT_RISK from 2 on n1"},
		{name: "a merge is undecided",
			n1:   []*pb.Copy{held(2, 1, "-m", reshaping), held(3, 1, "m-", frozen)},
			want: "-m WHOLE from 2 on n1; m- WHOLE from 3 on n1"},
		{name: "a merge's commit is only in a log",
			n1:   []*pb.Copy{held(2, 1, "-m", reshaping), held(3, 1, "m-", frozen)},
			n2:   []*pb.Copy{held(2, 1, "-m", absorbing, last(2, 12)), held(3, 1, "m-", frozen)},
			want: "- WHOLE from 2 on n2"},
		{name: "a commit that lost is not followed once the right shard has thawed",
			n1:   []*pb.Copy{held(2, 1, "-m", absorbing), held(3, 1, "m-", frozen)},
			n2:   []*pb.Copy{held(3, 1, "m-", last(2, 15))},
			want: "-m WHOLE from 2 on n1; m- WHOLE from 3 on n2"},
		{name: "the left shard's best log has yet to split off the shard that is frozen for it",
			n1:   []*pb.Copy{held(2, 1, "-", reshaping, last(2, 12))},
			n2:   []*pb.Copy{held(2, 2, "-m", reshaping, last(2, 12)), held(3, 2, "m-", frozen)},
			want: "-m WHOLE from 2 on n1; m- WHOLE from 3 on n2"},
		{name: "a merged shard outranks what it absorbed",
			n1:   []*pb.Copy{held(3, 1, "m-", frozen)},
			n2:   []*pb.Copy{held(2, 2, "-")},
			want: "- WHOLE as it is"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n2 := survivor(2, c.n2...)
			n2.Tombstones = map[uint64]uint64{c.deleted: 3}
			if got := outline(planFor(t, survivor(1, c.n1...), n2)); got != c.want {
				t.Errorf("the plan is %q, not %q", got, c.want)
			}
		})
	}
}

func TestPlanRewritesAStaleLayout(t *testing.T) {
	old := &layout{
		counters: &pb.CountersRow{Space: 2, Shard: 2, Operation: 5},
		nodes:    map[base.NodeID]*pb.NodeRow{3: {Node: node(3)}},
		spaces:   map[base.SpaceID]*pb.SpaceRow{2: {Space: &sharddpb.Space{Id: 2, Name: "s"}}},
		others:   []*pb.Row{{Kind: &pb.Row_Operation{Operation: &pb.OperationRow{Status: &sharddpb.Operation{State: sharddpb.Operation_STATE_RUNNING}}}}},
	}
	n1 := survivor(1, held(2, 1, "-"), held(7, 40, "-", voters(1, 3, 4), func(c *pb.Copy) { c.State.Shard.Space.Id = 3 }))
	var err error
	if n1.Heard, err = old.encode(nil); err != nil {
		t.Fatal(err)
	}
	plan := planFor(t, n1)
	l, err := latestLayout([]*pb.Inventory{{Heard: plan.GetLayout()}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if !l.spaces[2].GetGone() || l.spaces[3].GetGone() || l.spaces[3].GetHidden() || l.spaces[3].GetReplicas() != 3 {
		t.Errorf("a space was dropped and made again, and the layout has %v", l.spaces)
	}
	if !l.nodes[3].GetRetired() || l.nodes[1] == nil || l.others[0].GetOperation().GetStatus().GetState() != sharddpb.Operation_STATE_FAILED {
		t.Errorf("the nodes are %v, and the operations %v", l.nodes, l.others)
	}
	if want := (&pb.CountersRow{Space: 103, Shard: 108, Operation: 105}); !proto.Equal(l.counters, want) {
		t.Errorf("the counters are %v, not %v", l.counters, want)
	}
	if rebuilt := wire.DescriptorOf(plan.GetPieces()[0].GetShard()); !rebuilt.Newer(base.Descriptor{Epoch: 1000}) {
		t.Errorf("%+v does not outrank an epoch that only the lost nodes saw", rebuilt)
	}
}

// paper is nodes that are only their inventories. deaf takes no plan.
type paper struct {
	up    []*pb.Inventory
	deaf  uint64
	calls []string
}

func (p *paper) Survey(nodes []*sharddpb.Node) (there []*pb.Inventory, _ error) {
	for _, n := range nodes {
		if s := find(p.up, base.NodeID(n.GetId())); s != nil {
			there = append(there, proto.CloneOf(s))
		}
	}
	return there, nil
}

func (p *paper) Halt(n *sharddpb.Node, order *pb.HaltOrder) error {
	p.calls = append(p.calls, fmt.Sprint("halt ", n.GetName(), order.GetBanned()))
	standing := find(p.up, base.NodeID(n.GetId())).GetStanding()
	standing.Halted, standing.Banned = true, order.GetBanned()
	return nil
}

func (p *paper) Refound(n *sharddpb.Node, plan *pb.RecoveryPlan) error {
	if n.GetId() == p.deaf {
		return fmt.Errorf("%s is deaf", n.GetName())
	}
	p.calls = append(p.calls, fmt.Sprintf("refound %s in %d", n.GetName(), generationOf(plan)))
	find(p.up, base.NodeID(n.GetId())).Standing = &pb.Standing{Generation: generationOf(plan), Banned: plan.GetBanned(), Plan: plan}
	return nil
}

func (p *paper) step(dryRun bool, lost ...string) (*sharddpb.RecoverResponse, error) {
	return Step(&sharddpb.RecoverRequest{Lost: lost, DryRun: dryRun}, proto.CloneOf(p.up[len(p.up)-1]), p, IDGap)
}

func TestStepChangesNothingUnlessJustTheAbsentAreNamed(t *testing.T) {
	p := &paper{up: []*pb.Inventory{survivor(1, held(2, 1, "-", voters(1, 2, 4)))}}
	for lost, want := range map[string]string{
		"n1,n2,n3,4": "n1 is alive",
		"n2,4":       "cannot be reached: n3.",
		"n2,n3":      "cannot be reached: 4.",
		"n2,n3,4,n9": `"n9"`,
	} {
		if _, err := p.step(false, strings.Split(lost, ",")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("naming %s returned %v, without %q", lost, err, want)
		}
	}
	if report, err := p.step(true, " n2", "host3", "4"); err != nil || len(report.GetShards()) != 1 || len(p.calls) > 0 {
		t.Errorf("a dry run returned %v and %v, after the calls %q", report, err, p.calls)
	}
}

func TestPlanThatOneNodeTookIsFinishedBeforeAnotherIsMade(t *testing.T) {
	n1, n2, n4 := survivor(1), survivor(2), survivor(4)
	n1.Peers = append(n1.Peers, node(4))
	p := &paper{up: []*pb.Inventory{n1, n2, n4}, deaf: 2}
	if report, err := p.step(false, "n3"); err != nil || !report.GetUnfinished() {
		t.Fatalf("the first step returned %v and %v", report, err)
	}
	if _, err := p.step(false, "n3"); err == nil {
		t.Fatal("the recovery ended without n2")
	}
	p.up = []*pb.Inventory{n1, n4}
	for range 4 {
		if _, err := p.step(false, "n2", "n3"); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{
		"halt n1[3]", "halt n2[3]", "halt n4[3]", "refound n1 in 1", "refound n4 in 1",
		"halt n1[2 3]", "halt n4[2 3]", "refound n1 in 2", "refound n4 in 2",
	}
	if !slices.Equal(p.calls, want) {
		t.Errorf("the calls were %q, not %q", p.calls, want)
	}
}
