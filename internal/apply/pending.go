package apply

import (
	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
)

// pending is what a leader has evaluated since it last had applied its whole log. It lies above the shard's applied
// state, and only evaluation sees it.
//
// Nothing leaves it when a delta is applied. What it then hides is equal or older, so it stays right until it is
// dropped as a whole.
type pending struct {
	// meta is the shard's as it will be. Its applied entry is the latest delta's.
	meta    Meta
	keys    cache.Layer
	replies map[base.ClientID]*record
	timers  pendingTimers
	// locks has the keys whose lock has changed, with nil for one that has been released.
	locks map[string]*agenda.Lock
	// posted has the bytes that have been added to each key's outbox.
	posted map[string]int

	// from is where the state goes once it is dropped. The rest is memory that outlasts that.
	from         *Scratch
	buffer       []byte
	spareReplies []reply
}

// recordOf returns the replies that pending deltas add to a client's record.
func (p *pending) recordOf(client base.ClientID) *record {
	r := p.replies[client]
	if r == nil {
		if p.replies == nil {
			p.replies = map[base.ClientID]*record{}
		}
		r, p.spareReplies = &record{client: client, Replies: p.spareReplies}, nil
		p.replies[client] = r
	}
	return r
}

func (p *pending) setLock(key string, l *agenda.Lock) {
	if p.locks == nil {
		p.locks = map[string]*agenda.Lock{}
	}
	p.locks[key] = l
}

func (p *pending) notePosted(key string, bytes int) {
	if p.posted == nil {
		p.posted = map[string]int{}
	}
	p.posted[key] += bytes
}

// pendingTimers holds the changes that pending deltas make to a shard's timers. Its methods take the applied timers,
// which may be nil.
type pendingTimers struct {
	// changed has every timer whose applied setting no longer counts, with no due time. set has those of them that
	// are set.
	changed map[timer]struct{}
	set     *timers
	// passed is a place in the order of due times. Every applied timer before it has been changed.
	passed timer
}

func (p *pendingTimers) hides(t timer) bool {
	_, changed := p.changed[timer{key: t.key, name: t.name}]
	return changed
}

// change sets t or, if its due time is zero, removes it. It reports whether that changed anything.
func (p *pendingTimers) change(applied *timers, t timer) bool {
	if !p.hides(t) {
		if applied.due(t) == t.due {
			return false
		}
		if p.changed == nil {
			p.changed, p.set = map[timer]struct{}{}, newTimers()
		}
		p.changed[timer{key: t.key, name: t.name}] = struct{}{}
		p.set.set(t)
		return true
	}
	return p.set.set(t)
}

// of returns the key's timers.
func (p *pendingTimers) of(applied *timers, key []byte) []timer {
	found := p.set.of(key)
	for _, t := range applied.of(key) {
		if !p.hides(t) {
			found = append(found, t)
		}
	}
	return found
}

// first returns the timer that is due first, or the zero timer.
func (p *pendingTimers) first(applied *timers) timer {
	first := p.set.first()
	if t := applied.firstFrom(&p.passed, p.hides); t.due != 0 && (first.due == 0 || dueBefore(t, first)) {
		return t
	}
	return first
}
