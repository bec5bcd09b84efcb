package host

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// thisNode is the host under test, and otherNode a peer.
	thisNode, otherNode base.NodeID = 1, 2
	// trueOrigin is what a right clock read when the host was made.
	trueOrigin base.Time = 1_800_000_000_000_000
)

// rig is one host with no disk and no network. The test speaks for its peers, and says when its jobs are done.
type rig struct {
	*Host
	t      *testing.T
	uptime time.Duration
	// ahead is how wrong the host's wall clock is.
	ahead time.Duration
	// jobs have been handed out, and are not done.
	jobs []job.Job
}

func newRig(t *testing.T, contents disk.Contents) *rig {
	t.Helper()
	m := machine.New("m", machine.Version(3))
	command := func(*machine.Tx, int) (int, error) { return 0, nil }
	machine.NewCommand(m, "set", command)
	machine.NewCommand(m, "set2", command, machine.Since(2))
	machine.NewCommand(m, "set3", command, machine.Since(3))
	machine.NewQuery(m, "get", func(*machine.View, int) (int, error) { return 0, nil })
	h, err := New(Config{
		Self:     &sharddpb.Node{Id: uint64(thisNode), Name: "n1"},
		Identity: disk.Identity{Node: thisNode, Name: "n1", Cluster: base.ClusterID{1}, Boot: 1},
		Machines: definition.Machines{"m": (*definition.Machine)(m)},
		Tuning:   DefaultTuning(),
		Rand:     rand.New(rand.NewPCG(1, 1)),
		Logger:   slog.New(slog.DiscardHandler),
	}, contents, trueOrigin)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{Host: h, t: t}
}

func (r *rig) trueTime() base.Time { return trueOrigin.Add(r.uptime) }

func (r *rig) flush() {
	var out Effects
	r.Flush(Clock{Wall: r.trueTime().Add(r.ahead), Uptime: r.uptime}, &out)
	r.jobs = append(r.jobs, out.Jobs...)
}

// hear delivers a beat. Since it names no moment, the host trusts the sender without an inquiry.
func (r *rig) hear(from base.NodeID, beat *pb.Beat) {
	r.Receive(from, wire.Frame{Notes: []*pb.Note{{Body: &pb.Note_Beat{Beat: beat}}}})
}

// finishJobs takes turns until the host has no job left. None of them is run.
func (r *rig) finishJobs() {
	for r.flush(); len(r.jobs) > 0; r.flush() {
		done := r.jobs[0]
		r.jobs = r.jobs[1:]
		r.Done(done)
	}
}

// shardOn describes a shard whose replica on this node has the given ID.
func shardOn(replica base.ReplicaID, id base.GroupID, start, end base.Position) base.Descriptor {
	return base.Descriptor{
		Group: id, Space: base.Space{ID: 2, Name: "s", Machine: "m"}, Span: base.Span{Start: start, End: end},
		Config: base.Config{
			Index:       base.InitialIndex,
			Voters:      []base.Member{{Node: otherNode, Replica: 1}, {Node: thisNode, Replica: replica}},
			NextReplica: replica + 1,
		},
	}
}
