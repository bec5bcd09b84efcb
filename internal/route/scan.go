package route

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// Scan is a walk over a space's keys. Each Page call that succeeds moves it on. It remembers a
// position and not a shard, so it carries on through splits and moves.
type Scan struct {
	// Start and End bound the keys. An empty End is no bound.
	Start, End string
	// After, unless it is nil, is the key after which the walk starts.
	After *string
	// Limit, unless it is zero, is the most rows that the next page is to have.
	Limit int

	// Rows is the latest page, which may be empty before the end.
	Rows []Row
	// Done reports that there is no further page.
	Done bool

	space base.SpaceID
	next  base.Position
}

// Row is a key, and what the scan's query returned for it if there is one.
type Row struct {
	Key    string
	Result []byte
	Err    error
}

// From returns the position at which the next page starts.
func (s *Scan) From(space base.Space) base.Position {
	if s.next != "" {
		return s.next
	}
	var from base.Position
	if !space.Hashed {
		from = base.Position(s.Start)
	}
	switch {
	case s.seeksEmptyKey(space):
		return space.Position("")
	case s.After != nil:
		return max(from, space.Position(*s.After)+"\x00")
	}
	return from
}

// seeksEmptyKey reports whether the next page is to show what an empty After means. It is what a loop
// starts with before it has a last key, but the empty key is a key too, and its hash is far from the
// lowest. So the walk starts after that key if it has a row for it, and otherwise at the beginning.
func (s *Scan) seeksEmptyKey(space base.Space) bool {
	return space.Hashed && s.After != nil && *s.After == ""
}

// resumesByStart reports whether Start seems meant to continue an earlier scan. In a hashed space that
// would drop every unread key that is lower in the order of bytes.
func (s *Scan) resumesByStart() bool {
	if s.Start == "" || machine.Prefix(s.Start).End == s.End {
		return false
	}
	insidePrefix := len(s.End) <= len(s.Start) && machine.Prefix(s.Start[:len(s.End)]).End == s.End
	return s.End == "" || insidePrefix || strings.HasSuffix(s.Start, "\x00")
}

// AskPage returns the message that asks for the next page of q.Scan.
func (q *Request) AskPage(space base.Space, limit int) *sharddpb.Scan {
	if q.Scan.Limit > 0 {
		limit = min(limit, q.Scan.Limit)
	}
	return &sharddpb.Scan{
		From:      []byte(q.Scan.From(space)),
		KeyStart:  []byte(q.Scan.Start),
		KeyEnd:    []byte(q.Scan.End),
		Operation: q.Operation,
		Argument:  bytes.Clone(q.Argument),
		Limit:     uint32(limit),
	}
}

// TakePage moves q.Scan past the page that answers AskPage.
func (q *Request) TakePage(space base.Space, page *sharddpb.Page) error {
	s, next := q.Scan, base.Position(page.GetNext())
	if page == nil || next != "" && next <= s.From(space) {
		return fmt.Errorf("the node's page does not move the scan on: %w", wire.ErrMalformed)
	}
	rows := make([]Row, len(page.GetKeys()))
	packed := page.GetResults()
	for i, key := range page.GetKeys() {
		rows[i].Key = string(key)
		if q.Operation == "" {
			continue
		}
		result, rest, err := wire.NextResult(packed)
		if err != nil || !recorded(result.Status) && result.Status != wire.Waiting {
			return fmt.Errorf("the node's page has no result for key %q: %w", key, wire.ErrMalformed)
		}
		outcome := OutcomeOf(space.Machine, result)
		rows[i].Result, rows[i].Err, packed = outcome.Result, outcome.Err, rest
	}
	done := next == ""
	switch {
	case !s.seeksEmptyKey(space):
	case len(rows) > 0 && rows[0].Key == "":
		rows = rows[1:]
	default:
		rows, next, done = nil, "", false
	}
	s.Rows, s.Done, s.After, s.space, s.next = rows, done, nil, space.ID, next
	return nil
}
