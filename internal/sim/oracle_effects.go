package sim

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
)

// effects follows deltas from their evaluation to their commit. A handler that a leader evaluates may run any number
// of times, so what it did is judged only when its delta is first applied.
type effects struct {
	// job is the one that is being run, if it holds a shard's apply lock.
	job *job.Run
	// gathered holds what the handlers that the job has evaluated so far did.
	gathered deltaFacts
	made     map[deltaID]*deltaFacts
	// latest has the last delta that each replica has made.
	latest map[*apply.Shard]*deltaFacts
	// noise counts the runs of handlers that are not deterministic.
	noise int
}

type deltaID struct {
	group base.GroupID
	entry raft.EntryID
	hash  uint64
}

type deltaFacts struct {
	// follows is the entry on whose state the delta was evaluated. If that was still pending, after is its delta.
	follows    raft.EntryID
	after      *deltaFacts
	committed  bool
	judgements []judgement
	// executions is what its commands did. It is for a recovery, which may keep a logged delta that never committed.
	executions map[callID]execution
	logged     bool
}

// judgement checks what one run of a handler did.
type judgement struct {
	of    subject
	judge func()
}

// subject names a command by its key and the number that is its argument.
type subject struct {
	key string
	id  int
}

// evaluating reports whether the running handler is being evaluated, and is not part of an entry that is being applied.
func (o *oracle) evaluating() bool {
	j := o.effects.job
	if j == nil || j.Evaluation == nil {
		return false
	}
	return len(j.Entries) == 0 || j.Shard.Meta().Applied == j.Entries[len(j.Entries)-1].EntryID
}

// onCommit is called by a command's handler. It runs judge once the command is known to be committed.
func (o *oracle) onCommit(of subject, judge func()) {
	if o.evaluating() {
		o.effects.gathered.judgements = append(o.effects.gathered.judgements, judgement{of, judge})
		return
	}
	if j := o.effects.job; j != nil {
		next := j.Shard.Meta().Applied.Index + 1
		inDelta := slices.ContainsFunc(j.Entries, func(e raft.Entry) bool { return e.Index == next && isDelta(e) })
		o.holds(!inDelta, "shard %d ran a handler to apply the delta of entry %d", j.Group, next)
	}
	judge()
}

// evaluated notes the delta that a job has made, if any.
func (o *oracle) evaluated(j *job.Run) {
	e, facts := j.Evaluation, o.effects.gathered
	o.effects.job = nil
	if e == nil || e.Delta == nil {
		return
	}
	facts.forgetRefused(e)
	facts.follows = j.Shard.Meta().Applied
	if e.Work.Entry.Index > facts.follows.Index+1 {
		facts.follows = raft.EntryID{Index: e.Work.Entry.Index - 1, Term: e.Work.Entry.Term}
		facts.after = o.effects.latest[j.Shard]
	}
	if o.effects.made == nil {
		o.effects.made, o.effects.latest = map[deltaID]*deltaFacts{}, map[*apply.Shard]*deltaFacts{}
	}
	o.effects.latest[j.Shard] = &facts
	o.effects.made[deltaID{j.Group, e.Work.Entry, xxhash.Sum64(e.Delta)}] = &facts
}

// factsOf returns what is known of the delta that an entry holds. It fails if that was made for another place in the log.
func (o *oracle) factsOf(group base.GroupID, entry raft.Entry) *deltaFacts {
	facts := o.effects.made[deltaID{group, entry.EntryID, xxhash.Sum64(entry.Data)}]
	if facts == nil {
		o.w.fail("entry %v of shard %d holds a delta that was not made for that place", entry.EntryID, group)
	}
	return facts
}

func isDelta(entry raft.Entry) bool {
	return entry.Kind == raft.EntryCommands && wire.IsDelta(entry.Data)
}

// logs notes the deltas in a write to some node's log.
func (o *oracle) logs(write logdb.Write) {
	for _, entry := range write.Entries {
		if isDelta(entry) {
			o.factsOf(write.Group, entry).logged = true
		}
	}
}

// commits is called before a replica applies an entry, whose predecessor is previous.
func (o *oracle) commits(group base.GroupID, entry raft.Entry, previous raft.EntryID) {
	if !isDelta(entry) {
		return
	}
	facts := o.factsOf(group, entry)
	if facts.follows != previous || facts.after != nil && !facts.after.committed {
		o.w.fail("entry %v of shard %d follows %v, and was evaluated on %v", entry.EntryID, group, previous, facts.follows)
	}
	for _, j := range facts.judgements {
		j.judge()
	}
	if !facts.committed && o.running.Space.Name == spaceName {
		o.w.must(o.writes.note(entry.Data, o.running.Time))
	}
	facts.judgements, facts.committed = nil, true
}

// drawNoise stands for a handler's use of a clock or a random number. It is the size of a field, and now and then a
// large one. Where every replica runs the handler, it is zero.
func (o *oracle) drawNoise() int {
	if !o.evaluating() {
		return 0
	}
	const usual, fat = 16, 1500
	o.effects.noise++
	if o.effects.noise%8 == 0 {
		return fat + o.effects.noise%usual
	}
	return o.effects.noise % usual
}

// shown checks that what a query finds in a key has been committed.
func (o *oracle) shown(key string, revision uint64) {
	if o.running.Space.Name == spaceName && o.running.RunsOnce() {
		o.holds(revision <= o.keys[key].revision, "a query saw key %q at revision %d, which is not committed", key, revision)
	}
}
