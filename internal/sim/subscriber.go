package sim

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/feed"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

// subscriber keeps a copy of the main space by its feed, through any number of readers, and checks each change against
// what has been committed.
type subscriber struct {
	*world
	space string
	keys  machine.Keys
	from  machine.Cursor
	// cursor is empty until the first batch.
	cursor machine.Cursor
	// A key's first change lies between its writes at earliest and at latest, which count them from zero.
	earliest, latest map[string]int
	// next is the write that is due for each key that has had a change.
	next map[string]int
	// copied is what the changes add up to, by key and field.
	copied map[string]map[string]string
}

func (w *world) newSubscriber(from machine.Cursor, keys machine.Keys) *subscriber {
	return &subscriber{world: w, space: spaceName, keys: keys, from: from, next: map[string]int{}, copied: map[string]map[string]string{}}
}

// subscription is one reader of a subscriber's.
type subscription struct {
	*feed.Reader
	// over is set once it has ended, failed or been closed.
	over bool
	err  error
}

// routed is a client as a route.Starter.
type routed struct{ *client }

func (c routed) Start(call *route.Call) { c.do(func() { c.router.Start(call) }) }
func (c routed) Abandon(call *route.Call, reason error) {
	c.do(func() { c.router.Abandon(call, reason) })
}

// read goes on from the subscriber's cursor. After each batch it calls pace with the way to ask for the next.
func (s *subscriber) read(c *client, follow bool, pace func(next func())) *subscription {
	request, committed := machine.ChangesRequest{Keys: s.keys, From: s.cursor, Follow: follow}, s.oracle.writes.counts()
	if s.cursor == "" {
		request.From = s.from
		if s.from != machine.FromOldest {
			s.earliest = committed
		}
	}
	r := &subscription{Reader: feed.NewReader(routed{c}, s.space, request)}
	var next func()
	next = func() {
		r.Next(func(pages feed.Pages, err error) {
			r.over, r.err = err != nil || pages.Ended, feed.Named(err)
			if pages.Ended {
				s.expectAll(committed)
			} else if err == nil {
				batch, err := pages.Decode()
				s.must(err)
				s.take(batch)
				pace(next)
			}
		})
	}
	next()
	return r
}

func (s *subscriber) wants(key string) bool {
	return base.Span{Start: base.Position(s.keys.Start), End: base.Position(s.keys.End)}.Contains(base.Position(key))
}

func (s *subscriber) take(batch machine.Batch) {
	if s.cursor == "" && (s.from != machine.FromOldest || s.mayHaveLost()) {
		s.latest = s.oracle.writes.counts()
	}
	s.cursor = batch.Cursor()
	for _, c := range batch.Changes {
		s.say("a subscriber from %s gets key %q at revision %d by %q", s.from, c.Key, c.Revision, c.Operation)
		if !s.wants(c.Key) {
			s.fail("a reader of %+v got key %q", s.keys, c.Key)
		}
		if c.Operation == "" {
			s.checkState(c)
		} else {
			s.checkChange(c)
		}
		s.replay(c)
	}
}

// checkState checks a part of a snapshot.
func (s *subscriber) checkState(c machine.Change) {
	all := s.oracle.writes.ofKey[c.Key]
	// A key that was written before the cluster version rose has a revision below all that are known.
	after := 1 + slices.IndexFunc(all, func(w write) bool { return w.revision == c.Revision })
	due, seen := s.next[c.Key]
	if s.from != machine.FromSnapshot || after < s.earliest[c.Key] || seen && after != due {
		s.fail("a reader from %s got key %q as of its write %d, after %d had been committed and %d read", s.from, c.Key, after, s.earliest[c.Key], due)
	}
	for _, f := range c.Fields {
		if _, had := s.copied[c.Key][f.Name]; had {
			s.fail("a snapshot gave field %q of key %q, which its reader had", f.Name, c.Key)
		}
	}
	if seen {
		s.reach(snapshotInPieces)
	}
	s.next[c.Key] = after
}

func (s *subscriber) checkChange(c machine.Change) {
	all := s.oracle.writes.ofKey[c.Key]
	i := slices.IndexFunc(all, func(w write) bool { return w.revision == c.Revision })
	due, seen := s.next[c.Key]
	switch did := describeWrite(c.Operation, c.Cleared, c.Fields); {
	case i < 0:
		s.fail("a reader got key %q at revision %d, which was never committed", c.Key, c.Revision)
	case seen && i != due:
		s.fail("a reader got write %d of key %q, and write %d was due", i, c.Key, due)
	case !seen && (i < s.earliest[c.Key] || s.from != machine.FromSnapshot && i > s.latest[c.Key]):
		s.fail("a reader from %s began with write %d of key %q, and not with one from %d to %d", s.from, i, c.Key, s.earliest[c.Key], s.latest[c.Key])
	case !seen && s.from == machine.FromSnapshot && i > 0 && !all[i-1].deleted:
		s.fail("a snapshot left out key %q, and then gave its write %d", c.Key, i)
	case c.Deleted != all[i].deleted || did != all[i].did && s.from != machine.FromSnapshot: // A snapshot may leave fields for later.
		s.fail("a reader got %.200s for key %q, and %.200s was committed", did, c.Key, all[i].did)
	}
	s.next[c.Key] = i + 1
}

func (s *subscriber) replay(c machine.Change) {
	fields := s.copied[c.Key]
	if c.Cleared || fields == nil {
		fields = map[string]string{}
	}
	for _, f := range c.Fields {
		fields[f.Name] = string(f.Value)
		if f.Value == nil {
			delete(fields, f.Name)
		}
	}
	s.copied[c.Key] = fields
	if len(fields) == 0 {
		delete(s.copied, c.Key)
	}
}

// expectAll checks that the subscriber has had that many writes of each key.
func (s *subscriber) expectAll(committed map[string]int) {
	for _, key := range slices.Sorted(maps.Keys(committed)) {
		has, seen := s.next[key]
		switch {
		case seen || !s.wants(key):
		case s.from == machine.FromSnapshot && s.oracle.writes.deletedSince(key, committed[key]):
			continue
		case s.from != machine.FromSnapshot:
			has = s.latest[key]
		}
		if s.wants(key) && has < committed[key] {
			s.fail("a reader from %s ended with %d writes of key %q, and %d had been committed when it began", s.from, has, key, committed[key])
		}
	}
}

// expectCopyOf checks a subscriber that has all of its keys' history against one that has just taken a snapshot.
func (s *subscriber) expectCopyOf(fresh *subscriber) {
	for _, key := range slices.Sorted(maps.Keys(s.oracle.writes.ofKey)) {
		if s.wants(key) && s.next[key] == fresh.next[key] && !maps.Equal(s.copied[key], fresh.copied[key]) {
			s.fail("replaying a feed from %s makes key %q %.200q, and it is %.200q", s.from, key, s.copied[key], fresh.copied[key])
		}
	}
}
