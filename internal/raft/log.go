package raft

import (
	"fmt"
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/base"
)

const (
	// heldChunk is the least room made for entries at a time, so that most appends allocate nothing.
	heldChunk = 32
	// maxStrandedBytes is how much evicted data may stay reachable between ticks, to save copying.
	maxStrandedBytes = 256 << 10
)

// mark is the little that is kept in memory of every entry in the log, even once its data has been evicted.
type mark struct {
	term base.Term
	// end is a running total of entries' sizes, through this one.
	end int64
}

// entryLog is a replica's log: an outline of all of it, and the newest entries in full.
//
//	base.Index <= applied <= commit <= last
//	applied <= synced <= written <= last
type entryLog struct {
	// base is the entry before the first, and baseEnd its running total.
	base    EntryID
	baseEnd int64
	marks   []mark
	// held ends with the last entry, and has at least those not yet applied. Other goroutines read
	// slices of its array, so a slot is written only once.
	held []Entry
	// stranded is the size of the evicted entries that held's array still points to.
	stranded int
	// configs is the membership as of applied, then each later one in the log.
	configs []*base.Config

	// lastOther is at or after the last entry whose kind is not EntryCommands.
	lastOther base.Index

	commit, applied base.Index
	// written is the last entry handed to the disk, and synced the last known to be on it.
	written, synced base.Index
}

func loadLog(config base.Config, stored Stored) entryLog {
	l := entryLog{base: stored.Base, configs: []*base.Config{&config}}
	l.marks = make([]mark, 0, len(stored.Applied)+len(stored.Tail))
	for _, info := range stored.Applied {
		l.outline(info.Term, info.Size)
	}
	l.commit, l.applied = l.last(), l.last()
	l.append(stored.Tail...)
	l.written, l.synced = l.last(), l.last()
	return l
}

func (l *entryLog) last() base.Index { return l.base.Index + base.Index(len(l.marks)) }

func (l *entryLog) lastID() EntryID { return l.id(l.last()) }

func (l *entryLog) firstHeld() base.Index { return l.last() + 1 - base.Index(len(l.held)) }

// config returns the configuration in force.
func (l *entryLog) config() *base.Config { return l.configs[len(l.configs)-1] }

// hasState is false until a replica has had its first snapshot.
func (l *entryLog) hasState() bool { return len(l.config().Voters) > 0 }

// mark returns the mark of an entry. The index must be from the base to the last.
func (l *entryLog) mark(index base.Index) mark {
	if index == l.base.Index {
		return mark{term: l.base.Term, end: l.baseEnd}
	}
	return l.marks[index-l.base.Index-1]
}

func (l *entryLog) id(index base.Index) EntryID {
	return EntryID{Index: index, Term: l.mark(index).term}
}

// matches reports whether the log agrees with a current leader's up to id. What was truncated had
// been committed, so it agrees.
func (l *entryLog) matches(id EntryID) bool {
	return id.Index < l.base.Index || id.Index <= l.last() && l.mark(id.Index).term == id.Term
}

// bestMatch returns the last entry that could agree with a log that holds id. Terms never fall
// along a log, so that is the last with neither a higher index nor a higher term. It is zero if
// even the base is past id.
func (l *entryLog) bestMatch(id EntryID) EntryID {
	if id.Index < l.base.Index || id.Term < l.base.Term {
		return EntryID{}
	}
	n := int(min(id.Index, l.last()) - l.base.Index)
	n = sort.Search(n, func(i int) bool { return l.marks[i].term > id.Term })
	return l.id(l.base.Index + base.Index(n))
}

// bytes returns the size of the log's entries in (after, through].
func (l *entryLog) bytes(after, through base.Index) int {
	after = max(after, l.base.Index)
	if after >= through {
		return 0
	}
	return int(l.mark(through).end - l.mark(after).end)
}

// slice returns held entries from from on, up to through or maxBytes, and at least one.
func (l *entryLog) slice(from, through base.Index, maxBytes int) []Entry {
	n := int(through-from) + 1
	if l.bytes(from-1, through) > maxBytes {
		n = max(1, sort.Search(n, func(i int) bool { return l.bytes(from-1, from+base.Index(i)) > maxBytes }))
	}
	return slices.Clip(l.held[from-l.firstHeld():][:n])
}

// unknown drops from the front of entries those that the log already agrees with.
func (l *entryLog) unknown(entries []Entry) []Entry {
	for len(entries) > 0 && l.matches(entries[0].EntryID) {
		entries = entries[1:]
	}
	return entries
}

func (l *entryLog) outline(term base.Term, size int) {
	l.marks = append(l.marks, mark{term: term, end: l.mark(l.last()).end + int64(size)})
}

// append adds entries after the last. A configuration is in force from this moment.
func (l *entryLog) append(entries ...Entry) {
	if need := len(l.held) + len(entries); need > cap(l.held) {
		l.held = append(make([]Entry, 0, max(need, 2*len(l.held), heldChunk)), l.held...)
		l.stranded = 0
	}
	l.held = append(l.held, entries...)
	for i := range entries {
		e := &entries[i]
		l.outline(e.Term, e.Size())
		if e.Kind != EntryCommands {
			l.lastOther = e.Index
		}
		if e.Kind == EntryConfig {
			l.configs = append(l.configs, e.Config)
		}
	}
}

// cut discards the uncommitted entries after keep, and undoes the configurations among them.
func (l *entryLog) cut(keep base.Index) {
	if keep < l.commit {
		panic(fmt.Sprintf("raft: cutting the log after entry %d would discard entry %d of term %d, which is committed",
			keep, l.commit, l.mark(l.commit).term))
	}
	l.held = slices.Clip(l.held[:keep+1-l.firstHeld()])
	l.marks = l.marks[:keep-l.base.Index]
	for len(l.configs) > 1 && l.config().Index > keep {
		l.configs = l.configs[:len(l.configs)-1]
	}
	l.written = min(l.written, keep)
	l.synced = min(l.synced, keep)
}

func (l *entryLog) apply(index base.Index) {
	l.applied = index
	for len(l.configs) > 1 && l.configs[1].Index <= index {
		l.configs = slices.Delete(l.configs, 0, 1)
	}
}

// evict drops from memory the entries up to through, which are applied.
func (l *entryLog) evict(through base.Index) {
	first := l.firstHeld()
	if through < first {
		return
	}
	l.stranded += l.bytes(first-1, through)
	l.held = l.held[through+1-first:]
	if l.stranded > maxStrandedBytes {
		l.shed()
	}
}

// shed copies the held entries to a new array, so that the evicted ones can be collected. It waits until those
// outweigh the rest, which keeps the cost of copying in proportion.
func (l *entryLog) shed() {
	if l.stranded > l.bytes(l.firstHeld()-1, l.last()) {
		l.held = append([]Entry(nil), l.held...)
		l.stranded = 0
	}
}

// truncate discards the entries up to through, which must be applied, and makes that entry the base.
func (l *entryLog) truncate(through base.Index) {
	l.evict(through)
	m := l.mark(through)
	l.marks = l.marks[through-l.base.Index:]
	l.base, l.baseEnd = EntryID{Index: through, Term: m.term}, m.end
}
