package watch

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/probe"
)

// class is the watches of equal calls, oldest first.
type class[Caller any] struct {
	call    probe.Call
	line    *line[Caller]
	watches list[*Watch[Caller]]
	// place is in one of the line's lists. It is in none if the call is not known.
	place link[*class[Caller]]
	// due and read are set while the class is blocked.
	due  alarm[*class[Caller]]
	read []link[reading[*class[Caller]]]
}

// line is all that waits for one key.
type line[Caller any] struct {
	key     string
	classes int
	// A blocked class is in onFields and readers if it is known which fields it read, and otherwise in onKey.
	onKey, onFields list[*class[Caller]]
	readers         readers[*class[Caller]]
	// queries and commands are the classes that are in doubt, in the order in which they will be probed.
	queries, commands list[*class[Caller]]
	// twins has the watches of each idempotency key.
	twins lists[string, *Watch[Caller]]
	turns turns[Caller]
	ready link[*line[Caller]]
}

// line returns a key's line, or nil if nothing waits for the key.
func (t *Table[Caller]) line(key string) *line[Caller] {
	if t.held == nil {
		return nil
	}
	return t.held.lines[key]
}

func (t *Table[Caller]) addClass(call probe.Call, due base.Time) *class[Caller] {
	l := t.line(call.Key)
	if l == nil {
		l = &line[Caller]{key: call.Key}
		l.ready.value, l.turns.pause.value = l, l
		t.held.lines[l.key] = l
		t.growth += lineOverhead
	}
	c := &class[Caller]{call: call, line: l}
	c.place.value, c.due.value = c, c
	t.held.classes[call] = c
	l.classes++
	t.growth += classOverhead
	switch {
	case call.Operation == "":
	case due == 0:
		t.doubt(c)
	default:
		// What the handler read is found out at the first write, so a key that stays as it is costs no probe.
		t.block(c, due, nil)
	}
	return c
}

func (t *Table[Caller]) removeClass(c *class[Caller]) {
	l := c.line
	t.unblock(c)
	c.place.leave()
	delete(t.held.classes, c.call)
	l.classes--
	t.growth -= classOverhead
	t.review(l)
	if l.classes == 0 {
		delete(t.held.lines, l.key)
		t.growth -= lineOverhead
		t.Release(l.key)
	}
}

// block lets a class rest until due, or until a field in read is written. If read is empty, any field counts.
func (t *Table[Caller]) block(c *class[Caller], due base.Time, read []probe.Span) {
	t.unblock(c)
	t.held.dues.set(&c.due, due)
	if len(read) == 0 {
		c.line.onKey.pushBack(&c.place)
		return
	}
	c.line.onFields.pushBack(&c.place)
	c.read = c.line.readers.add(c, read)
	t.growth += c.readBytes()
}

func (t *Table[Caller]) unblock(c *class[Caller]) {
	t.held.dues.set(&c.due, 0)
	t.growth -= c.readBytes()
	c.line.readers.remove(c.read)
	c.read = nil
}

func (c *class[Caller]) readBytes() (bytes int) {
	for _, k := range c.read {
		bytes += spanOverhead + len(k.value.span.First) + len(k.value.span.Last)
	}
	return bytes
}

// doubt puts a class behind the others that are to be probed.
func (t *Table[Caller]) doubt(c *class[Caller]) {
	t.unblock(c)
	if c.call.Command {
		c.line.commands.pushBack(&c.place)
	} else {
		c.line.queries.pushBack(&c.place)
	}
	t.review(c.line)
}

// Changed puts in doubt the classes that a change concerns. It removes the watches that need no probe.
func (t *Table[Caller]) Changed(change probe.Change) (woken []*Watch[Caller]) {
	l := t.line(change.Key)
	if l == nil {
		return nil
	}
	if change.Writes > 0 {
		t.written(l, change)
		if unknown := t.held.classes[probe.Call{Key: l.key}]; unknown != nil {
			woken = t.wakeAll(unknown, woken)
		}
	}
	if change.Freed && t.held != nil {
		if obstructed := t.held.classes[probe.Obstructed(l.key)]; obstructed != nil {
			woken = t.wakeAll(obstructed, woken)
		}
	}
	for _, name := range change.IdempotencyKeys {
		for l.twins.first(name) != nil {
			woken = append(woken, t.remove(l.twins.first(name).value))
		}
	}
	return woken
}

func (t *Table[Caller]) written(l *line[Caller], change probe.Change) {
	for !l.onKey.empty() {
		t.doubt(l.onKey.first.value)
	}
	for change.Whole && !l.onFields.empty() {
		t.doubt(l.onFields.first.value)
	}
	for _, field := range change.Fields {
		for _, c := range l.readers.of(field) {
			t.doubt(c)
		}
	}
	l.turns.earn(change.Writes)
	t.review(l)
}

func (t *Table[Caller]) wakeAll(c *class[Caller], woken []*Watch[Caller]) []*Watch[Caller] {
	for !c.watches.empty() {
		woken = append(woken, t.remove(c.watches.first.value))
	}
	return woken
}
