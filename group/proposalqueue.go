package group

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// proposalQueue holds the requests that go through the log: commands, and reads that ask to.
type proposalQueue struct {
	// queued are in no entry yet, so it is certain that they have not run. Only a leader has any.
	queued []request
	// waited counts the ticks since an entry last took any of them.
	waited int
	// logged are the entries that requests wait for, in order of index.
	logged []proposal
}

// proposal is an entry and its requests. Those that write match the entry's sections, in order.
type proposal struct {
	entry    raft.EntryID
	requests []request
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
	p.logged = append(p.logged, proposal{entry, slices.Clone(p.queued[:count])})
	p.queued, p.waited = slices.Delete(p.queued, 0, count), 0
}

// stuck counts a tick, and reports whether the queue has not moved for more than patience of them.
func (p *proposalQueue) stuck(patience int) bool {
	p.waited++
	if len(p.queued) == 0 {
		p.waited = 0
	}
	return p.waited > patience
}

// takeQueued removes the requests that are in no entry.
func (p *proposalQueue) takeQueued() []request {
	queued := p.queued
	p.queued = nil
	return queued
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
