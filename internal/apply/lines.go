package apply

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// maxInLine is how many transactions may wait for one key's release. All are woken by it, and only one gets the key.
// Younger ones pause and come again, so that a crowd costs no more for each release than a few do.
const maxInLine = 4

// lines gives the calls that have waited for a locked key their turn once it is free: first the plain calls, and then the
// oldest transaction. A woken call takes a round trip to come back, and would otherwise always lose to a new one.
//
// Only a leader has lines. They decide no more than who goes first, so they need not be exact.
type lines struct {
	byKey map[string]*line
	// sweepAt is the size at which the lines that nobody has come back to are looked for.
	sweepAt int
}

type line struct {
	// waiting counts the plain calls that wait for the next release, and woken those that the last has called back.
	waiting, woken int
	// ages are those of the transactions that wait, oldest first.
	ages []base.Time
	// until is when the key stops being kept for them. It is zero while the key is locked.
	until base.Time
}

// rival is who is ahead of a transaction.
type rival uint8

const (
	nobody rival = iota
	aPlainCall
	anOlderTransaction
)

func (ls *lines) of(key string) *line {
	l := ls.byKey[key]
	if l == nil {
		if ls.byKey == nil {
			ls.byKey = map[string]*line{}
		}
		l = new(line)
		ls.byKey[key] = l
	}
	return l
}

func (ls *lines) dropIfEmpty(key string, l *line) {
	if l.waiting+l.woken+len(l.ages) == 0 {
		delete(ls.byKey, key)
	}
}

// plainWaits counts a plain call that has begun to wait for a locked key.
func (ls *lines) plainWaits(key string) { ls.of(key).waiting++ }

// plainCame is told of every plain call.
func (ls *lines) plainCame(key []byte) {
	if len(ls.byKey) == 0 {
		return
	}
	if l := ls.byKey[string(key)]; l != nil && l.woken > 0 {
		l.woken--
		ls.dropIfEmpty(string(key), l)
	}
}

// join puts a transaction in a locked key's line, and reports whether it is among the oldest there.
func (ls *lines) join(key string, age base.Time) bool {
	l := ls.of(key)
	place, _ := slices.BinarySearch(l.ages, age)
	if place == len(l.ages) || l.ages[place] != age {
		l.ages = slices.Insert(l.ages, place, age)
		l.ages = l.ages[:min(len(l.ages), maxInLine)]
	}
	return place < maxInLine
}

// leave takes a transaction out of a key's line, if it is there.
func (ls *lines) leave(key string, age base.Time) {
	if l := ls.byKey[key]; l != nil {
		l.ages = slices.DeleteFunc(l.ages, func(other base.Time) bool { return other == age })
		ls.dropIfEmpty(key, l)
	}
}

// taken says that a transaction has locked the key.
func (ls *lines) taken(key string, age base.Time) {
	if l := ls.byKey[key]; l != nil {
		l.until = 0
		ls.leave(key, age)
	}
}

// released says that a key's release has been applied, and so its waiting calls woken. It is kept for them until then.
func (ls *lines) released(key string, until base.Time) {
	l := ls.byKey[key]
	if l == nil {
		return
	}
	l.woken, l.waiting, l.until = l.waiting, 0, until
	ls.dropIfEmpty(key, l)
	if len(ls.byKey) > ls.sweepAt {
		const long = time.Minute
		maps.DeleteFunc(ls.byKey, func(_ string, l *line) bool { return l.until != 0 && l.until.Add(long) < until })
		ls.sweepAt = 2 * len(ls.byKey)
	}
}

// ahead says for whom a free key is kept, rather than for a transaction of that age.
func (ls *lines) ahead(key string, age, now base.Time, turn time.Duration) rival {
	l := ls.byKey[key]
	if l == nil {
		return nobody
	}
	if l.until == 0 {
		l.until = now.Add(turn) // The release has yet to be applied.
	}
	switch {
	case now >= l.until:
		delete(ls.byKey, key)
		return nobody
	case len(l.ages) > 0 && l.ages[0] < age:
		return anOlderTransaction
	case l.waiting+l.woken > 0:
		return aPlainCall
	default:
		return nobody
	}
}
