package group

import (
	"slices"
	"time"

	"github.com/shardd/shardd/group/load"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/wire"
)

// ratePeriod is how long calls are counted before their rate is reported.
const ratePeriod = time.Second

// stats is what a leader tells the controller. None of it enters the log.
type stats struct {
	// changed is set when the controller should hear again.
	changed bool
	// ledIn is the last term in which the replica has led since the node started, or zero.
	ledIn base.Term
	load  load.Meter
	size  storedSize
	// behind has the nodes that had not reached commit, which is the commit index of the tick before.
	// stuck has those of them that are not about to.
	behind, stuck []uint64
	commit        base.Index
}

// storedSize is the size of the shard's data in the state DB, which only a job can measure.
type storedSize struct {
	// bytes was measured at epoch. It is stale from a checkpoint until a job has measured it again.
	bytes int64
	epoch base.Epoch
	stale bool
	job   *job.Measure
	// middleAfter is not zero if the controller wants the middle of the data. It is the entry that must
	// be stored before a job looks for that.
	middleAfter base.Index
}

// next returns the job that is due for a shard whose stored state is saved, or nil. One runs at a time.
func (s *storedSize) next(saved *apply.Meta) *job.Measure {
	middle := s.middleAfter != 0 && s.middleAfter <= saved.Applied.Index
	if s.job != nil || !s.stale && !middle {
		return nil
	}
	if middle {
		s.middleAfter = 0
	}
	s.stale, s.job = false, &job.Measure{Shard: saved.Descriptor, WantMiddle: middle}
	return s.job
}

// noteChange looks whether entries have changed anything that the controller follows.
func (s *stats) noteChange(was, now *apply.Meta) {
	if now.Newer(was.Descriptor) || now.MergesOver != was.MergesOver || now.Loading != was.Loading ||
		now.Version != was.Version || now.Format != was.Format || now.Ahead != was.Ahead ||
		now.Changes.Setting != was.Changes.Setting || now.Changes.NextExpiry() != was.Changes.NextExpiry() {
		s.changed = true
	}
	if now.Epoch != was.Epoch {
		s.load.ForgetSamples()
	}
}

// noteLagging looks which nodes are behind, and reports whether that has changed.
func (s *stats) noteLagging(ms *members) bool {
	behind, stuck := ms.lagging(s.commit)
	changed := !slices.Equal(behind, s.behind) || !slices.Equal(stuck, s.stuck)
	s.behind, s.stuck = behind, stuck
	return changed
}

// sample gives the load meter one call, drawn at random, of a parcel that has been answered.
func (s *stats) sample(env *Env, q request, calls int, m *apply.Meta) {
	if calls == 0 || !s.load.MaySample(env.Ticks) {
		return
	}
	packed := q.parcel.GetQueries()
	if q.writes() {
		packed = q.parcel.GetCommands()
	}
	var call wire.Call
	section := wire.ReadSection(packed)
	for range 1 + env.Raft.Rand.IntN(calls) {
		section.Next(&call)
	}
	if position := m.Space.Position(string(call.Key)); m.Span.Contains(position) {
		s.load.Sample(position)
	}
}
