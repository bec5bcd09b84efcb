package cache

import "runtime"

// The processor overlaps reads of memory that do not depend on each other, so tens of them take little longer than
// one. The code in this file reads ahead in that way, to bring into the processor's cache what is about to be used.
// It changes no state: the sums exist only to keep the compiler from dropping the reads.

const (
	fetchedTogether = 64
	cacheLineBytes  = 64
	// The processor fetches the rest of a long value by itself.
	fetchedValueBytes = 4 * cacheLineBytes
)

// Lookahead fetches the keys of calls that are about to run.
type Lookahead struct {
	Dirty *Layer
	// Reads is set for queries. Their keys are looked for there too.
	Reads *Reads

	hashes [fetchedTogether]keyHash
	count  int
}

// Add notes the key of a call. It fetches whenever enough keys have gathered.
func (l *Lookahead) Add(key []byte) {
	l.hashes[l.count] = hashKey(key)
	l.count++
	if l.count == len(l.hashes) {
		l.Fetch()
	}
}

// Fetch reads ahead for the keys added since it was last called.
func (l *Lookahead) Fetch() {
	l.fetchFrom(&l.Dirty.table)
	if l.Reads != nil {
		l.fetchFrom(&l.Reads.keys)
	}
	l.count = 0
}

func (l *Lookahead) fetchFrom(t *table) {
	if t.count == 0 || l.count <= 1 {
		return
	}
	var slots [fetchedTogether]slot
	hashes := l.hashes[:l.count]
	for i, hash := range hashes {
		slots[i] = t.slots[t.home(hash)]
	}
	changes := make([]*Change, 0, fetchedTogether)
	for i, hash := range hashes {
		slots[i] = t.slots[t.probe(t.home(hash), hash)]
		if slots[i].change != nil {
			changes = append(changes, slots[i].change)
		}
	}
	fetchChanges(slots[:l.count])
	fetchValues(changes)
}

func fetchChanges(slots []slot) {
	var sum byte
	for _, s := range slots {
		if c := s.change; c != nil {
			sum += byte(len(c.Key)) + c.shortKey[0]
		}
	}
	runtime.KeepAlive(sum)
}

// fetchValues reads the start of each change's first value.
func fetchValues(changes []*Change) {
	var sum byte
	for _, c := range changes {
		sum += byte(len(c.Key)) + c.shortKey[0]
	}
	for _, c := range changes {
		for at, value := 0, c.inline[0].Value; at < min(len(value), fetchedValueBytes); at += cacheLineBytes {
			sum += value[at]
		}
	}
	runtime.KeepAlive(sum)
}
