package group

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/snapshot"
)

// quietHost is a node with no other replicas, whose peers are all live.
type quietHost struct{ diskFull bool }

func (h *quietHost) Condition(base.NodeID) Condition {
	return Condition{Live: true, DiskFull: h.diskFull}
}
func (h *quietHost) ControllerNode() base.NodeID                         { return 0 }
func (h *quietHost) Routes(base.GroupID) []*sharddpb.Route               { return nil }
func (h *quietHost) MakeRoom(base.Descriptor, base.Member) *Replica      { return nil }
func (h *quietHost) Overlapping(base.Descriptor) []*Replica              { return nil }
func (h *quietHost) Directory() base.Directory                           { return base.Directory{} }
func (h *quietHost) ClusterVersion() base.ClusterVersion                 { return base.ClusterV2 }
func (h *quietHost) Cutting(base.CutID) bool                             { return false }
func (h *quietHost) KeepHeld(base.GroupID, apply.Hold, *snapshot.Source) {}

// rig drives the only replica of a shard, on a disk in memory.
type rig struct {
	*Replica
	t    *testing.T
	host quietHost
	disk *disk.Disk
}

func newRig(t *testing.T) *rig {
	d, err := disk.Open(disk.Options{FS: vfs.NewMem(), Dir: "d", Name: "n1", NewID: 1, Small: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() }) // The disk is in memory.
	r := &rig{t: t, disk: d}
	r.Replica = Empty(&Env{
		Tuning: Tuning{Tick: time.Second, ElectionTicks: 3, SleepTicks: 100, PendingBytes: 1 << 20, EntryBytes: 1 << 20, ApplyBytes: 1 << 20},
		Node:   1, Name: "n1", Host: &r.host, Machines: definition.Machines{"m": definition.NewMachine("m")}, NewestFormat: base.NewestClusterVersion,
		Raft:   raft.Options{ElectionTicks: 3, Rand: rand.New(rand.NewPCG(1, 1)), MaxUncommittedBytes: 1 << 20},
		Logger: slog.New(slog.DiscardHandler), MaxDirtyBytes: 1 << 20,
	}, 2, 1)
	return r
}

// create gives the replica its state, and lets it elect itself.
func (r *rig) create() *rig {
	config := base.Config{Index: base.InitialIndex, Voters: []base.Member{r.self}, NextReplica: 2}
	r.Create(apply.FirstMeta(base.Descriptor{Group: r.group, Space: base.Space{ID: 2, Machine: "m"}, Epoch: 1, Config: config}, 1))
	r.settle()
	return r
}

// settle runs what the replica asks for, until it asks for no more.
func (r *rig) settle() {
	for {
		r.Flush(true)
		out := r.env.Out
		r.env.Out = Outbox{}
		if len(out.Syncs)+len(out.Changes)+len(out.Jobs) == 0 {
			return
		}
		for _, sync := range out.Syncs {
			r.Synced(sync.Seq)
		}
		for _, change := range out.Changes {
			r.run(&job.Save{Changes: []*job.Change{change}})
			r.Saved(change)
		}
		for _, j := range out.Jobs {
			if run, applies := j.(*job.Run); applies {
				r.run(run)
				r.Ran(run)
			}
		}
	}
}

func (r *rig) run(j job.Job) {
	if err := j.Run(r.disk); err != nil {
		r.t.Fatal(err)
	}
}

// submit passes in a parcel of commands that is not to get as far as an applier. It returns the refusal,
// which is empty until the receipt has come.
func (r *rig) submit(machine string) *sharddpb.Refusal {
	why := new(sharddpb.Refusal)
	r.Submit(wire.Vetted{Parcel: &sharddpb.Parcel{Machine: machine, Commands: []byte{1}}}, func(receipt *sharddpb.Receipt) {
		proto.Merge(why, receipt.GetRefusal())
	})
	return why
}

func (r *rig) want(why *sharddpb.Refusal, code refusal.Code, words string) {
	r.t.Helper()
	if why.GetCode() != code || !strings.Contains(why.GetMessage(), words) {
		r.t.Errorf("the refusal is %v, want %v with %q", why, code, words)
	}
}

func TestEachStageRefusesCommandsInItsOwnWay(t *testing.T) {
	r := newRig(t)
	r.want(r.submit("m"), refusal.NotLeader, "holds no data")
	r.create()
	r.want(r.submit("other"), refusal.Invalid, `not "other"`)
	queued := r.submit("m")
	r.park("a test")
	r.want(queued, refusal.Unavailable, "parked")
	r.want(r.submit("m"), refusal.Unavailable, "parked")
	r.Remove(LeftGroup)
	r.want(r.submit("m"), refusal.WrongShard, "has left")
}

func TestFullDiskOrBudgetRefusesCommands(t *testing.T) {
	r := newRig(t).create()
	r.host.diskFull = true
	r.Reconsider()
	r.want(r.submit("m"), refusal.DiskFull, "n1")
	r.host.diskFull, r.env.PendingBytes = false, 1
	r.Reconsider()
	r.want(r.submit("m"), 0, "")
	r.want(r.submit("m"), refusal.Busy, "budget")
}

func TestQueueThatDoesNotMoveIsGivenBack(t *testing.T) {
	r := newRig(t).create()
	queued := r.submit("m")
	for range r.env.patience() {
		r.Tick()
	}
	r.want(queued, 0, "")
	r.Tick()
	r.want(queued, refusal.Unavailable, "not committing")
}

func TestLoggedCommandOfADeposedLeaderIsInDoubt(t *testing.T) {
	r := newRig(t).create()
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{1}, 1), 1, 1, "op", "k", nil)
	var logged *sharddpb.Refusal
	r.Submit(wire.Vetted{Parcel: &sharddpb.Parcel{Machine: "m", Commands: section}}, func(receipt *sharddpb.Receipt) { logged = receipt.GetRefusal() })
	r.Flush(true)
	queued := r.submit("m")
	r.StepDown()
	r.Flush(false)
	r.want(logged, refusal.Uncertain, "in its log")
	r.want(queued, refusal.NotLeader, "no leader")
}

func TestSplitThatIsOutOfDateIsNotProposed(t *testing.T) {
	r := newRig(t).create()
	last := r.Status().Last
	r.Obey(&pb.Order{Wish: &pb.Order_Split{Split: &pb.Split{Epoch: 2, At: []byte("m"), Right: 3}}})
	if r.Status().Last != last {
		t.Error("a split of another epoch entered the log")
	}
	r.Obey(&pb.Order{Wish: &pb.Order_Split{Split: &pb.Split{Epoch: 1, At: []byte("m"), Right: 3}}})
	r.settle()
	if r.meta.Span.End != "m" {
		t.Errorf("the shard's span is %q", r.meta.Span)
	}
}

func TestMergeCommitWithNoFrozenNeighbourParks(t *testing.T) {
	r := newRig(t).create()
	attempt := apply.Attempt{ID: 1, Left: apply.Side{Group: r.group, Epoch: 1, Config: base.InitialIndex}, Right: apply.Side{Group: 3}}
	r.Obey(&pb.Order{Wish: &pb.Order_Merge{Merge: mergeStep(pb.MergeStep_STEP_BEGIN, attempt)}})
	r.settle()
	r.MergeAnswered(1, mergeStep(pb.MergeStep_STEP_FREEZE, attempt))
	r.settle()
	r.want(r.submit("m"), refusal.Unavailable, "absorbs shard 3, which is not frozen")
}
