package observe

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/planner"
)

// silent is a failure detector that hears every node but those that it holds.
type silent map[base.NodeID]bool

func (s silent) Live(id base.NodeID) bool { return !s[id] }
func (silent) Leaving(base.NodeID) bool   { return false }

const repairTicks = 50

// leading returns the view of node 1, which leads the controller, and a shard on all of its three nodes.
func leading(down silent) (*View, *layout.Shard) {
	settings := layout.Balancing{RepairAfter: repairTicks * time.Second}
	v := NewView(Config{Liveness: down, Node: &sharddpb.Node{Id: 1}, Settings: settings}, Clock{Period: time.Second, ElectionTicks: 10})
	v.Layout.Members = []*sharddpb.Node{{Id: 1}, {Id: 2}, {Id: 3}}
	v.BeginTerm(1)
	return v, &layout.Shard{Descriptor: base.Descriptor{Group: 2, Epoch: 1, Config: layout.FirstConfig([]base.NodeID{1, 2, 3})}}
}

func TestALateReportDoesNotReplaceALaterOne(t *testing.T) {
	v, s := leading(nil)
	for i, step := range []struct {
		from         base.NodeID
		term, serial uint64
		leads        bool
		want         base.NodeID
	}{
		{from: 2, term: 5, serial: 2, leads: true, want: 2},
		{from: 2, term: 5, serial: 1, want: 2},
		{from: 3, term: 4, serial: 9, leads: true, want: 2},
		{from: 3, term: 5, serial: 10, want: 2},
		{from: 3, term: 6, serial: 11, leads: true, want: 3},
		{from: 3, term: 6, serial: 12, want: 0},
	} {
		v.TakeReport(step.from, &pb.Reports{Serial: step.serial}, &pb.Report{Term: step.term, Leading: step.leads}, s.Descriptor)
		if got := v.LeaderOf(s); got != step.want {
			t.Errorf("after report %d the leader is %d, want %d", i, got, step.want)
		}
	}
}

func TestALeaderThatHasRestartedIsNotBelieved(t *testing.T) {
	v, s := leading(nil)
	v.TakeReport(2, &pb.Reports{Boot: 1}, &pb.Report{Term: 1, Leading: true}, s.Descriptor)
	for boot, want := range []base.NodeID{2, 0} {
		v.Peers.Receive(2, &pb.Beat{Boot: uint64(boot + 1)}, v.Ticks)
		if got := v.LeaderOf(s); got != want {
			t.Errorf("in boot %d the leader is %d, want %d", boot+1, got, want)
		}
	}
}

func TestTheControllersLeaderIsTheLiveOneOfTheHighestTerm(t *testing.T) {
	down := silent{}
	v, _ := leading(down)
	v.Peers.Receive(2, &pb.Beat{ControllerTerm: 2}, 0)
	v.Peers.Receive(3, &pb.Beat{ControllerTerm: 3}, 0)
	for _, want := range []base.NodeID{3, 2, 1} {
		if got, _ := v.Leader(); got != want {
			t.Errorf("the leader is %d, want %d", got, want)
		}
		down[want] = true
	}
}

func TestASilentNodeIsDeadOnlyAfterRepairAfter(t *testing.T) {
	v, _ := leading(silent{3: true})
	for range repairTicks {
		v.AdvanceClock()
		v.CheckHealth()
		if got := v.Health(3); got != planner.Down {
			t.Fatalf("at tick %d its health is %v", v.Ticks, got)
		}
	}
	v.AdvanceClock()
	if changed := v.CheckHealth(); !changed || v.Health(3) != planner.Dead {
		t.Errorf("its health is %v, and a change was seen: %t", v.Health(3), changed)
	}
}

func TestNewShardsTakeTurnsToBeLed(t *testing.T) {
	v, _ := leading(silent{3: true})
	nodes := v.NewPlacement(layout.MachineName)
	for _, want := range [][]base.NodeID{{1, 2}, {2, 1}, {1, 2}} {
		if got := nodes.Next(2); !slices.Equal(got, want) {
			t.Errorf("the voters are %v, want %v", got, want)
		}
	}
}
