package group

import (
	"cmp"
	"time"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// TakeChanged reports whether the replica has news for the controller since it was last asked.
func (r *Replica) TakeChanged() bool {
	changed := r.stats.changed && r.life.hasState()
	r.stats.changed = false
	return changed
}

// Report describes the shard for the controller. That believes the report with the highest term, so this gives the term
// in which the replica last led: one that has since campaigned or voted may be cut off in a term that the true leader
// never hears of.
func (r *Replica) Report() *pb.Report {
	s := &r.stats
	s.noteLagging(&r.members)
	report := &pb.Report{
		Shard:           wire.DescriptorProto(r.meta.Descriptor),
		Term:            uint64(r.stats.ledIn),
		Leading:         r.seen.Established,
		Commit:          uint64(r.seen.Commit),
		Bytes:           uint64(max(s.size.bytes, int64(r.memory.dirty))),
		ReadsPerSecond:  s.load.Rates().Reads,
		WritesPerSecond: s.load.Rates().Writes,
		Behind:          s.behind,
		Stuck:           s.stuck,
		Version:         uint32(r.meta.Version),
		Format:          r.meta.Format.Field(),
		Ahead:           r.ahead().Microseconds(),
		Parked:          r.life.problem,
		Dispute:         r.dispute(),
		MergesOver:      uint64(r.meta.MergesOver),
		Loading:         r.meta.Loading.Proto(),
		Keeping:         r.meta.Changes.Keeping(),
		ChangeBytes:     r.meta.Changes.Bytes(),
		Measured:        s.size.epoch == r.meta.Epoch,
	}
	// A backlog from before a split or a merge says nothing of the span that is reported.
	if r.leader.errands.Epoch == r.meta.Epoch {
		report.Backlog = r.leader.errands.Backlog
	}
	if m := r.leader.putOff; m != nil {
		report.WaitingTimer = &pb.WaitingTimer{Name: m.Timer, Key: []byte(m.Key), Why: m.Why}
	}
	if position, hot := s.load.Hot(); hot {
		report.HotKey = []byte(r.meta.Space.Key(position))
	}
	return report
}

// Describe describes the replica for an operator.
func (r *Replica) Describe() *sharddpb.ReplicaStatus {
	status := r.raft.Status()
	role := "candidate"
	switch {
	case !r.life.hasState():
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
		Problem: cmp.Or(r.life.problem, r.dispute()), Divergence: r.meta.Divergence,
		First: uint64(status.First), Last: uint64(status.Last), Commit: uint64(status.Commit), Applied: uint64(status.Applied),
	}
}

func (r *Replica) tickStats() {
	s := &r.stats
	if period := max(1, int(ratePeriod/r.env.Tick)); r.env.Ticks%period == 0 {
		s.changed = s.changed || r.seen.Established && s.load.Active()
		s.load.EndPeriod(time.Duration(period) * r.env.Tick)
	}
	if r.seen.Established {
		s.changed = s.noteLagging(&r.members) || s.changed
		s.commit = r.seen.Commit
	}
}

// obeyMeasure tells the controller where a split would halve the shard. It can say so at once for the
// shard's calls, but for its data a job has to look.
func (r *Replica) obeyMeasure(order *pb.Measure) {
	if order.GetByLoad() {
		r.tellMiddle(&pb.Measured{Epoch: uint64(r.meta.Epoch), Middle: []byte(r.stats.load.Middle()), ByLoad: true})
	} else if size := &r.stats.size; size.middleAfter == 0 && (size.job == nil || !size.job.WantMiddle) {
		size.middleAfter = r.meta.Applied.Index
	}
}

// measure has a leader's stored data measured, if that is due.
func (r *Replica) measure() {
	if !r.seen.Established {
		return
	}
	if j := r.stats.size.next(&r.checkpoints.saved); j != nil {
		r.env.Out.hand(j)
	}
}

// Measured takes back a Measure job.
func (r *Replica) Measured(j *job.Measure) {
	size := &r.stats.size
	if size.job != j {
		return
	}
	r.stats.changed = r.stats.changed || size.bytes != j.Bytes || size.epoch != j.Shard.Epoch
	size.job, size.bytes, size.epoch = nil, j.Bytes, j.Shard.Epoch
	if j.WantMiddle {
		r.tellMiddle(&pb.Measured{Epoch: uint64(j.Shard.Epoch), Middle: []byte(j.Middle)})
	}
}

func (r *Replica) tellMiddle(measured *pb.Measured) {
	if controller := r.env.Host.ControllerNode(); controller != 0 {
		measured.Shard = uint64(r.group)
		r.env.Out.tell(controller, &pb.Note{Body: &pb.Note_Measured{Measured: measured}})
	}
}
