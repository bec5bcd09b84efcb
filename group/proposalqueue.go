package group

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// proposalQueue holds the requests that go through the log: commands, and reads that ask to.
type proposalQueue struct {
	// queued are in no entry yet, so it is certain that they have taken no effect. Only a leader has any.
	queued []request
	// The exception is the first, if a delta ended in the middle of it. begun then answers the calls that are in entries.
	begun apply.Answer
	// starved is set if timers left the last delta no room for a command.
	starved bool
	// lent is set while a job evaluates the first of them, and lentCount says how many.
	lent      bool
	lentCount int
	// waited counts the ticks since an entry last took any of them.
	waited int
	// logged are the entries that requests wait for, in order of index.
	logged []proposal
}

// proposal is an entry and its requests. Those that write match the entry's sections, in order.
type proposal struct {
	entry    raft.EntryID
	requests []request
	// answers is nil unless the entry is a delta.
	answers []apply.Answer
}

func (p *proposalQueue) add(q request) { p.queued = append(p.queued, q) }

// next returns the sections of the next entry, which ends once it has reached maxBytes. count is how many
// queued requests go with it.
func (p *proposalQueue) next(maxBytes int) (sections [][]byte, count int) {
	for bytes := 0; count < len(p.queued) && bytes < maxBytes; count++ {
		if q := p.queued[count]; q.writes() {
			sections = append(sections, q.parcel.GetCommands())
			bytes += len(q.parcel.GetCommands())
		}
	}
	return sections, count
}

// proposed says that the first count of the queued requests are now in an entry.
func (p *proposalQueue) proposed(entry raft.EntryID, count int) {
	p.logged = append(p.logged, proposal{entry: entry, requests: slices.Clone(p.queued[:count])})
	p.queued, p.waited = slices.Delete(p.queued, 0, count), 0
}

// lend returns the commands for the next delta. They stay queued while a job evaluates them.
func (p *proposalQueue) lend(maxBytes int) apply.Work {
	work := apply.Work{Begun: p.begun, MaxBytes: maxBytes, Starved: p.starved}
	if p.starved {
		maxBytes = 1 // Later requests may have come after the time at which this delta will run.
	}
	work.Sections, p.lentCount = p.next(maxBytes)
	p.lent = true
	return work
}

// takeBack ends a loan, and reports whether the requests are still queued. If not they have been refused, and their
// delta must be dropped.
func (p *proposalQueue) takeBack() bool {
	lent := p.lent
	p.lent = false
	return lent
}

// evaluated says that the delta of the last loan is now in an entry. The requests that it left unfinished stay queued.
func (p *proposalQueue) evaluated(entry raft.EntryID, done *apply.Evaluated) {
	count, answered := 0, 0
	for _, q := range p.queued[:p.lentCount] {
		if q.writes() && answered == len(done.Answers) {
			break
		} else if q.writes() {
			answered++
		}
		count++
	}
	p.proposed(entry, count)
	p.logged[len(p.logged)-1].answers = done.Answers
	p.begun, p.starved = done.Begun, done.Starved
}

// stuck counts a tick, and reports whether the queue has not moved for more than patience of them. The time
// that handlers take does not count.
func (p *proposalQueue) stuck(patience int) bool {
	p.waited++
	if len(p.queued) == 0 || p.lent {
		p.waited = 0
	}
	return p.waited > patience
}

// takeQueued removes the queued requests. begun has the one that is partly in the log, if there is one.
func (p *proposalQueue) takeQueued() (begun, untouched []request) {
	if p.begun.Calls > 0 {
		begun = p.queued[:1]
	}
	untouched = p.queued[len(begun):]
	*p = proposalQueue{logged: p.logged}
	return begun, untouched
}

// firstAwaited returns the lowest index that a request waits for, or zero.
func (p *proposalQueue) firstAwaited() base.Index {
	if len(p.logged) == 0 {
		return 0
	}
	return p.logged[0].entry.Index
}

// upTo returns how many of the logged proposals are at or before index.
func (p *proposalQueue) upTo(index base.Index) int {
	count, _ := slices.BinarySearchFunc(p.logged, index+1, func(p proposal, i base.Index) int { return cmp.Compare(p.entry.Index, i) })
	return count
}

// takeUpTo passes each proposal at or before index to use, and removes it.
func (p *proposalQueue) takeUpTo(index base.Index, use func(proposal)) { p.take(0, p.upTo(index), use) }

// takeAfter does the same with those after index.
func (p *proposalQueue) takeAfter(index base.Index, use func(proposal)) {
	p.take(p.upTo(index), len(p.logged), use)
}

func (p *proposalQueue) take(from, to int, use func(proposal)) {
	for _, taken := range p.logged[from:to] {
		use(taken)
	}
	p.logged = slices.Delete(p.logged, from, to)
}
