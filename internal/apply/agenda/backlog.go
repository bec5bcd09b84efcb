package agenda

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// overdueTimeouts is after how many election timeouts a message is overdue. A failover takes fewer.
const overdueTimeouts = 5

// census is what it takes a look at every pair and lock to know. It is made once in each election timeout.
type census struct {
	next    time.Duration
	overdue int
	oldest  Overdue
	homes   []uint64
}

// Overdue is a message that has waited too long.
type Overdue struct {
	Key    string
	Number base.Revision
	Sent   base.Time
	Why    string
}

func (o Overdue) compare(other Overdue) int {
	return cmp.Or(cmp.Compare(o.Sent, other.Sent), cmp.Compare(o.Key, other.Key), cmp.Compare(o.Number, other.Number))
}

// overdue returns those of the pair's messages that are.
func (p *pair) overdue(clock Clock) []message {
	limit := clock.Now.Add(-overdueTimeouts * clock.Timeout)
	return p.waiting[:sort.Search(len(p.waiting), func(i int) bool { return p.waiting[i].sent > limit })]
}

func (p *pair) describe(m message) Overdue {
	why := cmp.Or(p.task.why, "its receiver has not answered")
	if m.number != p.waiting[0].number {
		why = "an earlier message to the same key is held up"
	}
	return Overdue{p.from, m.number, m.sent, why}
}

// Overdue returns the messages that have waited too long, oldest first.
func (a *Agenda) Overdue() (all []Overdue) {
	for _, p := range a.outboxes.pairs { // unordered: they are sorted next
		for _, m := range p.overdue(a.clock) {
			all = append(all, p.describe(m))
		}
	}
	slices.SortFunc(all, Overdue.compare)
	return all
}

func (a *Agenda) needsCensus() bool {
	return a.Waiting()+len(a.transactions.locks)+a.census.overdue+len(a.census.homes) > 0
}

func (a *Agenda) takeCensus() {
	c := census{next: a.clock.Elapsed + a.clock.Timeout}
	for _, p := range a.outboxes.pairs { // unordered: only the sum and the oldest count
		overdue := p.overdue(a.clock)
		if len(overdue) == 0 {
			continue
		}
		if first := p.describe(overdue[0]); c.overdue == 0 || first.compare(c.oldest) < 0 {
			c.oldest = first
		}
		c.overdue += len(overdue)
	}
	c.homes = a.homes(func(l *heldLock) bool { return a.clock.Elapsed-l.since >= a.clock.Timeout })
	a.census = c
}

// Backlog returns what the controller is to know, or nil if that is nothing. sealed says whether the shard is.
func (a *Agenda) Backlog(sealed bool) *pb.Backlog {
	emptied := a.census.overdue > 0 && a.Waiting() == 0
	if a.needsCensus() && (a.clock.Elapsed >= a.census.next || emptied) {
		a.takeCensus()
	}
	c := &a.census
	if c.overdue+a.outboxes.failed+len(c.homes) == 0 && !sealed {
		return nil
	}
	sealing := sealed && a.owesOtherSpaces()
	return &pb.Backlog{
		Overdue: uint64(c.overdue), Failed: uint64(a.outboxes.failed), OldestKey: []byte(c.oldest.Key), OldestWhy: c.oldest.Why,
		Sealed: sealed && !sealing, Sealing: sealing, AwaitedHomes: c.homes,
	}
}

// owesOtherSpaces reports whether a key in another space has yet to hear of a commit, or to get a message that is not
// overdue.
func (a *Agenda) owesOtherSpaces() bool {
	foreign := func(key base.Address) bool { return key.Space != a.space.ID }
	for _, r := range a.transactions.records { // unordered: any will do
		if r.decision == wire.Committed && slices.ContainsFunc(r.keys, foreign) {
			return true
		}
	}
	for _, p := range a.outboxes.pairs { // unordered: any will do
		if foreign(p.to) && len(p.waiting) > len(p.overdue(a.clock)) {
			return true
		}
	}
	return false
}
