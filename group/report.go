package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// ratePeriod is how long calls are counted before their rate is reported.
const ratePeriod = time.Second

// figures is what a leader tells the controller. None of it enters the log.
type figures struct {
	// changed is set when the controller should hear again.
	changed bool

	reads, writes       int
	readRate, writeRate float64
	traffic             traffic
	// behind is the nodes that have not reached commit, the commit index of the tick before.
	// stuck is those of them that are not about to.
	behind, stuck []uint64
	commit        base.Index

	// bytes is the stored size, which is stale after a checkpoint until a job has measured it.
	// It was measured at epoch.
	bytes     int64
	epoch     base.Epoch
	stale     bool
	measuring *job.Measure
	// middleAfter, if not zero, is the index that must be saved before the middle is looked for.
	middleAfter base.Index
}

// TakeChanged reports whether the replica has news for the controller since it was last asked.
func (r *Replica) TakeChanged() bool {
	changed := r.figures.changed && r.shard != nil
	r.figures.changed = false
	return changed
}

// Report describes the shard for the controller.
func (r *Replica) Report() *pb.Report {
	f := &r.figures
	r.findBehind()
	report := &pb.Report{
		Shard:           wire.DescriptorProto(r.meta.Descriptor),
		Term:            uint64(r.seen.Term),
		Leading:         r.seen.Established,
		Commit:          uint64(r.seen.Commit),
		Bytes:           uint64(max(f.bytes, int64(r.storage.dirtyBytes))),
		ReadsPerSecond:  f.readRate,
		WritesPerSecond: f.writeRate,
		Behind:          f.behind,
		Stuck:           f.stuck,
		Version:         uint32(r.meta.Version),
		Format:          r.meta.Format.Field(),
		Ahead:           r.ahead().Microseconds(),
		Parked:          r.parked,
		Dispute:         r.dispute(),
		MergesOver:      uint64(r.meta.MergesOver),
		Loading:         r.meta.Loading.Proto(),
		Measured:        f.epoch == r.meta.Epoch,
	}
	if hot := f.traffic.hot(); hot != nil {
		report.HotKey = []byte(r.meta.Space.Key(*hot))
	}
	return report
}

// Describe describes the replica for an operator.
func (r *Replica) Describe() *sharddpb.ReplicaStatus {
	status := r.raft.Status()
	role := "candidate"
	switch {
	case r.shard == nil:
		role = "empty"
	case status.Role == raft.Leader:
		role = "leader"
	case !r.raft.Config().Votes(r.self):
		role = "learner"
	case status.Role == raft.Follower:
		role = "follower"
	}
	return &sharddpb.ReplicaStatus{
		Node: r.env.Name, Replica: uint64(r.self.Replica), Role: role, Term: uint64(status.Term),
		Problem: cmp.Or(r.parked, r.dispute()), Divergence: r.meta.Divergence,
		First: uint64(status.First), Last: uint64(status.Last), Commit: uint64(status.Commit), Applied: uint64(status.Applied),
	}
}

// counting reports whether there are calls in the current period or the last.
func (f *figures) counting() bool { return f.reads+f.writes > 0 || f.readRate+f.writeRate > 0 }

func (r *Replica) tickFigures() {
	f := &r.figures
	if period := max(1, int(ratePeriod/r.env.Tick)); r.env.Ticks%period == 0 {
		seconds := (time.Duration(period) * r.env.Tick).Seconds()
		reads, writes := float64(f.reads)/seconds, float64(f.writes)/seconds
		f.changed = f.changed || r.seen.Established && f.counting()
		f.readRate, f.writeRate, f.reads, f.writes = reads, writes, 0, 0
		if !f.counting() {
			f.traffic = traffic{}
		}
	}
	if r.seen.Established {
		f.changed = r.findBehind() || f.changed
		f.commit = r.seen.Commit
	}
}

// findBehind updates the list of nodes that are behind, and reports whether it changed.
func (r *Replica) findBehind() bool {
	var behind, stuck []uint64
	config := r.raft.Config()
	for _, side := range [...][]base.Member{config.Voters, config.Learners} {
		for _, m := range side {
			switch p, ok := r.raft.Progress(m); {
			case !ok || m == r.self:
			case !r.responsive(m, p):
				behind, stuck = append(behind, uint64(m.Node)), append(stuck, uint64(m.Node))
			case p.Match < max(r.figures.commit, base.InitialIndex):
				behind = append(behind, uint64(m.Node))
			}
		}
	}
	changed := !slices.Equal(behind, r.figures.behind) || !slices.Equal(stuck, r.figures.stuck)
	r.figures.behind, r.figures.stuck = behind, stuck
	return changed
}
