package job

import (
	"cmp"
	"sync/atomic"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/probe"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxAnswerBytes is where a job stops answering reads. A small query can have a large answer, so the
// budgets on requests do not bound those of one job, which are all in memory until it is done.
const maxAnswerBytes = 2 * base.MaxResultsBytes

// Run holds a shard's apply lock to apply entries, and then to answer reads, which thus see one view. Last, on a
// leader, it may evaluate commands.
type Run struct {
	Group   base.GroupID
	Shard   *apply.Shard
	Entries []raft.Entry
	// AnswerFrom is the first entry that a client waits for, or zero.
	AnswerFrom base.Index
	Reads      []Read
	// Now is the shard's time as this node reckons it, for queries.
	Now base.Time
	// Unwatch is the keys that no call waits for any more.
	Unwatch []string
	// Probes is waiting calls to look at once the entries are applied.
	Probes  []probe.Probe
	Feeding apply.Feeding
	Journal apply.JournalLimit
	Tidying apply.Tidying
	Leading apply.Leading
	Tracing apply.Tracing
	// Ended is the errands that have come back since the last job.
	Ended []agenda.Ending
	// Evaluation may be nil.
	Evaluation *Evaluation
	// Misread is set if the shard is blank, and this build would misread what its leader stores. It is the problem
	// with which the job parks, before any handler runs, if the entries bring a key.
	Misread string
	Supervision

	// Outcome is that of the entries. If it is parked, no read was answered.
	Outcome apply.Outcome
	// Changes is what they did to watched keys.
	Changes []probe.Change
	// Written is what they added to the feed, if Feeding asks for that.
	Written apply.Written
	// Errands is what a leader has to do on other shards.
	Errands apply.Errands
	// Compaction is an FSM's new image, if one was due, unless NotCompacted says why it failed.
	Compaction   *statedb.Compaction
	NotCompacted error

	begun atomic.Bool
}

// Begun reports whether a worker has taken the job. It may be called while the job is out.
func (j *Run) Begun() bool { return j.begun.Load() }

// Read is a parcel of queries, a scan, a watch or an ask for changes, and then its answer.
type Read struct {
	Parcel *sharddpb.Parcel
	// AsOf is the time up to which the timers of the keys that are read must have fired, or zero.
	AsOf base.Time
	// Began is the shard's revision when a job first took a scan or a survey. It is zero until then.
	Began base.Revision

	// Overdue is set if some timers have not fired, and Locked if a scan or a survey must wait for a transaction.
	// Either leaves the read unanswered.
	Overdue, Locked bool
	Answer          apply.Answer
	// Page is nil if the shard does not own the scan's start.
	Page    *sharddpb.Page
	Watched apply.Watched
	Changes changes.Answer
	// PutOff is set if the job had no room for the answer, and left the read for the next one.
	PutOff bool
}

func (r *Read) answer(j *Run, db *statedb.DB) (err error) {
	shard, now := j.Shard, j.Now
	scan, watch := r.Parcel.GetScan(), r.Parcel.GetWatch()
	switch stale := r.Parcel.GetRead() == sharddpb.Read_READ_STALE; {
	case watch.GetChanges() != nil:
		err = r.readChanges(j, db)
	case len(watch.GetHolder()) > 0:
		r.Watched, err = shard.WatchHolder(db, watch.GetKey(), watch.GetHolder())
	case watch != nil:
		r.Watched, err = shard.Watch(db, watch.GetKey(), base.Revision(watch.GetRevision()), watch.GetIdempotencyKey())
	case scan != nil && stale:
		r.Page, err = shard.Scan(db, scan, now)
	case scan != nil:
		r.Began = cmp.Or(r.Began, shard.Meta().Revision)
		r.Page, r.Locked, err = shard.ScanCommitted(db, scan, now, r.Began)
	case stale:
		shard.TraceQueries(r.Parcel.GetTraces())
		r.Answer, err = shard.QueryStale(db, r.Parcel.GetQueries(), now)
	default:
		shard.TraceQueries(r.Parcel.GetTraces())
		r.Answer, err = shard.Query(db, r.Parcel.GetQueries(), now)
	}
	return err
}

// Pool implements Job.
func (j *Run) Pool() Pool {
	if j.Group == base.ControllerGroup {
		return Control
	}
	return Apply
}

// Run implements Job.
func (j *Run) Run(d *disk.Disk) (err error) {
	j.begun.Store(true)
	j.supervise(j)
	defer j.endSupervision()
	j.Shard.Lead(j.Leading)
	j.Shard.Trace(j.Tracing)
	defer j.Shard.Trace(apply.Tracing{})
	for _, key := range j.Unwatch {
		j.Shard.Unwatch(key)
	}
	if err := j.Shard.Tidy(d.State, j.Tidying); err != nil {
		return err
	}
	j.Shard.ListWritten(j.Feeding.Followed)
	j.Outcome, err = j.Shard.Apply(d.State, j.Entries, j.AnswerFrom)
	j.Written = j.Shard.TakeWritten()
	if j.Misread != "" && !j.Shard.Meta().Blank {
		j.Outcome.Parked = j.Misread
	}
	if err == nil && j.Outcome.Parked == "" {
		err = j.serveWatches(d.State)
	}
	if err == nil && j.Outcome.Parked == "" {
		j.Errands, err = j.Shard.Errands(d.State, j.Ended)
	}
	answered := 0
	for i := 0; i < len(j.Reads) && err == nil && j.Outcome.Parked == "" && j.Abandoned() == nil; i++ {
		read := &j.Reads[i]
		read.Overdue, err = j.Shard.Overdue(d.State, read.Parcel, read.AsOf)
		switch {
		case read.Overdue || err != nil:
		case answered >= maxAnswerBytes:
			read.PutOff = true
		default:
			err = read.answer(j, d.State)
			answered += read.Page.SizeVT() + read.Changes.Page.SizeVT() + len(read.Answer.Results)
		}
	}
	j.Outcome, err = j.Outcome.OrParked(err)
	switch {
	case err != nil || j.Outcome.Parked != "" || j.Abandoned() != nil:
	case j.Evaluation != nil:
		err = j.Evaluation.run(j.Shard, d.State)
	case len(j.Entries) > 0:
		j.Compaction, j.NotCompacted = j.Shard.Compact(d.State, j.Journal, d.NewCompaction)
	}
	return err
}

func (j *Run) serveWatches(db *statedb.DB) (err error) {
	j.Changes, err = j.Shard.TakeChanges(db)
	if err != nil {
		return err
	}
	return j.Shard.Probe(db, j.Probes, j.Now)
}
