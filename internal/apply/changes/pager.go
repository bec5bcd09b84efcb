package changes

import (
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// A page's size bounds its work too, since commands wait while it is made. It may take a step for every bytesPerStep. Each
// change or key that is looked at costs some, whether or not the reader gets it.
const (
	bytesPerStep     = 4
	inMemory, onDisk = 1, 8
)

// room is what a page may take.
type room struct {
	bytes, steps int
	// Unless strict is set, its last change may take it past bytes.
	strict bool
}

// pager makes one page. It moves the reader's progress on as it adds changes.
type pager struct {
	*Source
	wanted   base.Span
	progress []wire.Progress
	changes  []byte
	room     room
	steps    int
	// full is set once the page has had to end.
	full bool
}

func newPager(s *Source, ask *sharddpb.ChangesAsk, asked []wire.Progress) *pager {
	p := &pager{Source: s, progress: asked, room: room{bytes: s.PageBytes, steps: s.PageBytes / bytesPerStep}}
	p.wanted = base.Span{Start: base.Position(ask.GetKeyStart()), End: base.Position(ask.GetKeyEnd())}
	if limit := int(ask.GetMaxBytes()); limit > 0 {
		p.room.bytes, p.room.strict = min(limit, p.room.bytes), true
	}
	return p
}

// fill first gives the reader the changes of what it has seen. If it gets them all, those spans are at one revision, and a
// snapshot does not make its cursor grow. They get only half of a snapshot's page, so that one ends however slowly it is read.
func (p *pager) fill() error {
	if !slices.ContainsFunc(p.progress, wire.Progress.InSnapshot) {
		return p.catchUp()
	}
	whole := p.room
	p.room = room{bytes: whole.bytes / 2, steps: whole.steps / 2, strict: true}
	err := p.catchUp()
	behind := p.full
	p.room, p.full = whole, false
	for err == nil && !p.full {
		switch i := slices.IndexFunc(p.progress, wire.Progress.InSnapshot); {
		case i < 0:
			p.full = behind
			return nil
		case p.progress[i].NextField != "" && p.progress[i].Revision < p.Revision:
			err = p.catchUpKey(i)
		default:
			p.readState(i)
		}
	}
	return err
}

// catchUp gives the reader the changes of all the spans that it has seen.
func (p *pager) catchUp() error {
	for !p.full {
		i := p.furthestBehind()
		if i < 0 {
			p.readTail()
			break
		}
		if err := p.readStored(i); err != nil {
			return err
		}
	}
	return nil
}

// catchUpKey is catchUp for the one key of a span, whose fields so far must be as new as the rest that it is about to get.
func (p *pager) catchUpKey(i int) error {
	all := p.progress
	p.progress = []wire.Progress{all[i]}
	err := p.catchUp()
	key := p.progress
	p.progress = all
	p.replace(i, key...)
	return err
}

// step counts some work, and reports whether the page may go on.
func (p *pager) step(cost int) bool {
	p.steps += cost
	p.full = p.full || p.steps > p.room.steps
	return !p.full
}

// add gives the reader a packed change, and reports whether there was room.
func (p *pager) add(key string, packed []byte) bool {
	if len(p.changes) >= p.room.bytes || p.room.strict && len(p.changes)+len(key)+len(packed) > p.room.bytes {
		p.full = true
		return false
	}
	p.changes = wire.AppendKeyedChange(p.changes, key, packed)
	return true
}

// offer is add for a change that the reader may not want, or may want only some fields of.
func (p *pager) offer(at base.Position, packed []byte, has wire.Reached) bool {
	key := p.Space.Key(at)
	if !p.wanted.Contains(base.Position(key)) {
		return true
	}
	if has.NextField != "" {
		packed = fieldsBefore(has.NextField, packed)
	}
	return p.add(key, packed)
}

// fieldsBefore leaves out of a change the fields that a snapshot has yet to give, as they will be then. It returns a
// change that it cannot read as it is, for the reader to report.
func fieldsBefore(end string, packed []byte) []byte {
	c, err := wire.ReadChange(packed)
	rest := c.Fields
	for c.Fields = nil; len(rest) > 0 && err == nil; {
		var name, value []byte
		name, value, rest, err = wire.NextChangedField(rest)
		if string(name) < end {
			c.Fields = wire.AppendChangedField(c.Fields, name, value)
		}
	}
	if err != nil {
		return packed
	}
	return c.AppendTo(nil)
}

// replace puts parts, which may be empty, in the place of one span of the progress.
func (p *pager) replace(i int, parts ...wire.Progress) {
	var list []wire.Progress
	for _, part := range slices.Concat(p.progress[:i], parts, p.progress[i+1:]) {
		list = wire.AppendProgress(list, part)
	}
	p.progress = list
}

// nowhere is a span with no position in it. The zero span has all of them.
var nowhere = base.Span{Start: "\x00", End: "\x00"}

// cut returns the parts of span before a position and from it on. Either may be empty.
func cut(span base.Span, at base.Position) (before, after base.Span) {
	switch {
	case at == span.Start:
		return nowhere, span
	case !span.Contains(at):
		return span, nowhere
	default:
		return base.Span{Start: span.Start, End: at}, base.Span{Start: at, End: span.End}
	}
}

// movedOn returns where a reader is once it has all the changes up to a revision too.
func (p *pager) movedOn(has wire.Reached, revision base.Revision) wire.Reached {
	if has.Unseen || revision < has.Revision {
		return has
	}
	reached := p.reached(revision)
	reached.NextField = has.NextField
	return reached
}

// furthestBehind returns the span that is next to be read from the state DB, or -1 if the tail serves all.
func (p *pager) furthestBehind() int {
	stored := func(i int) bool { return !p.progress[i].Unseen && p.progress[i].Revision < p.Tail.from }
	next := func(i int) mark { return p.Ledger.markAfter(p.progress[i].Start, p.progress[i].Revision) }
	last := -1
	for i := range p.progress {
		if stored(i) && (last < 0 || p.progress[i].Revision < p.progress[last].Revision) {
			last = i
		}
	}
	// A key in which the last page ended is finished first, or each page would leave such a key behind.
	if key := last - 1; key >= 0 && stored(key) && p.progress[key].End == p.progress[key].Start.Next() && next(key) == next(last) {
		return key
	}
	return last
}

// readStored moves one span on through one bucket.
func (p *pager) readStored(i int) error {
	has := p.progress[i].Reached
	span, rest := p.Ledger.uniform(p.progress[i].Span), nowhere
	if span != p.progress[i].Span {
		_, rest = cut(p.progress[i].Span, span.End)
	}
	next := p.Ledger.markAfter(span.Start, has.Revision)
	window := statedb.ChangeWindow{Bucket: next.bucket, Span: span, After: has.Revision, Through: p.Tail.from}
	if next.revision != 0 {
		window.Through = min(window.Through, next.revision)
	}
	// The span goes no further than its neighbour, so that the two become one.
	if i > 0 && !p.progress[i-1].Unseen && p.progress[i-1].Revision > has.Revision {
		window.Through = min(window.Through, p.progress[i-1].Revision)
	}
	parts := []wire.Progress{{Span: span, Reached: p.movedOn(has, window.Through)}}
	var err error
	if next.revision != 0 {
		err = p.DB.Changes(p.Space.ID, window, func(c statedb.Change) bool {
			if p.step(onDisk) && (c.Packed == nil || p.offer(c.Position, c.Packed, has)) {
				return true
			}
			before, from := cut(span, c.Position)
			key, after := cut(from, c.Position.Next())
			parts = []wire.Progress{
				{Span: before, Reached: parts[0].Reached},
				{Span: key, Reached: p.movedOn(has, min(c.Revision-1, window.Through))},
				{Span: after, Reached: has},
			}
			return false
		})
	}
	p.step(onDisk)
	p.replace(i, append(parts, wire.Progress{Span: rest, Reached: has})...)
	return err
}

// readTail moves all the spans on together.
func (p *pager) readTail() {
	lowest, through := p.Revision, p.Revision
	for _, part := range p.progress {
		if !part.Unseen {
			lowest = min(lowest, part.Revision)
		}
	}
	for r := range p.Tail.after(lowest) {
		at := r.position()
		i := sort.Search(len(p.progress), func(i int) bool { return p.progress[i].End == "" || string(at) < string(p.progress[i].End) })
		lacks := i < len(p.progress) && string(at) >= string(p.progress[i].Start) && !p.progress[i].Unseen && r.revision > p.progress[i].Revision
		if !p.step(inMemory) || lacks && !p.offer(base.Position(at), r.packed(), p.progress[i].Reached) {
			through = r.revision - 1
			break
		}
	}
	var list []wire.Progress
	for _, part := range p.progress {
		list = wire.AppendProgress(list, wire.Progress{Span: part.Span, Reached: p.movedOn(part.Reached, through)})
	}
	p.progress = list
}

// readState gives the reader the keys of one span as they are.
func (p *pager) readState(i int) {
	part := p.progress[i]
	done := p.reached(p.Revision)
	for at := range p.State.Positions(part.Span) {
		before, from := cut(part.Span, at)
		nextField, added := "", p.step(onDisk)
		if added {
			nextField, added = p.addKey(p.Space.Key(at), part.NextField)
		}
		if !added {
			p.replace(i, wire.Progress{Span: before, Reached: done}, wire.Progress{Span: from, Reached: part.Reached})
			return
		}
		if nextField != "" {
			key, after := cut(from, at.Next())
			begun := done
			begun.NextField, p.full = nextField, true
			p.replace(i, wire.Progress{Span: before, Reached: done}, wire.Progress{Span: key, Reached: begun}, wire.Progress{Span: after, Reached: part.Reached})
			return
		}
	}
	p.replace(i, wire.Progress{Span: part.Span, Reached: done})
}

// addKey gives the reader a key's fields from the name from on. If they are more than a page, it returns the name of the
// first that it has left out.
func (p *pager) addKey(key, from string) (nextField string, added bool) {
	if !p.wanted.Contains(base.Position(key)) {
		return "", true
	}
	revision, fields := p.State.Fields(key, from)
	c := wire.Change{Time: p.Now, Revision: revision}
	for name, value := range fields {
		if len(c.Fields) > 0 && len(c.Fields)+len(name)+len(value) > p.PageBytes {
			nextField = name
			break
		}
		c.Fields = wire.AppendChangedField(c.Fields, name, value)
	}
	return nextField, len(c.Fields) == 0 || p.add(key, c.AppendTo(nil))
}
