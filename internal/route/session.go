package route

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/shardd/shardd/internal/base"
)

// session numbers commands under one client ID. Each cached shard has its own, so that a shard that
// is unavailable holds back no other's low-water mark, and with it the replies that it must keep.
// A command stays with the session of its first attempt wherever it goes next: a split copies the
// reply records to both halves.
type session struct {
	id   base.ClientID
	last base.Seq
	// The unfinished commands, in order of seq.
	oldest, newest *Call
	// hadLargeResult is set once the shard may hold a reply that is worth releasing.
	hadLargeResult bool
}

func newSession(random *rand.Rand) *session {
	s := &session{}
	binary.LittleEndian.PutUint64(s.id[:8], random.Uint64())
	binary.LittleEndian.PutUint64(s.id[8:], random.Uint64())
	return s
}

// lowWater is the lowest number that is, or will be, waited for.
func (s *session) lowWater() base.Seq {
	if s.oldest == nil {
		return s.last + 1
	}
	return s.oldest.seq
}

func (s *session) bind(c *Call) {
	s.last++
	c.session, c.seq, c.older = s, s.last, s.newest
	if s.newest == nil {
		s.oldest = c
	} else {
		s.newest.newer = c
	}
	s.newest = c
}

func (s *session) release(c *Call) {
	if c.older == nil {
		s.oldest = c.newer
	} else {
		c.older.newer = c.newer
	}
	if c.newer == nil {
		s.newest = c.older
	} else {
		c.newer.older = c.older
	}
}
