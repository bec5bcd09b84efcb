package agenda

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// MessageOverhead is about the memory that a waiting message takes beyond its encoding, and pairMemory what its
	// pair does, with an errand.
	MessageOverhead = 96
	pairMemory      = 256
	errandMemory    = 768

	// A delivery ends at either of these. One message always fits.
	deliveryMessages = 512
	deliveryBytes    = 256 << 10
)

// outboxes is the part of an agenda that follows wire.OutboxRecord. It holds no message's contents.
type outboxes struct {
	pairs map[pairID]*pair
	// pairOf has every waiting message, and byKey the size of each key's.
	pairOf map[messageID]*pair
	byKey  map[string]int
	failed int
	bytes  int
}

type pairID struct {
	from string
	to   base.Address
}

type messageID struct {
	from   string
	number base.Revision
}

// pair exists while a key has messages for another, or has yet to say that it has none.
type pair struct {
	pairID
	task Task
	// waiting is in order of number.
	waiting []message
	// The sender's mark says that the messages up to through are gone from the outbox.
	marked     bool
	through    base.Revision
	leastBirth base.Time
}

type message struct {
	number base.Revision
	sent   base.Time
	bytes  int
}

func (p *pair) memory() int {
	return pairMemory + len(p.from) + len(p.to.Key) + min(len(p.waiting), 1)*errandMemory
}

func (p *pair) search(number base.Revision) int {
	i, _ := slices.BinarySearchFunc(p.waiting, number, func(m message, n base.Revision) int { return cmp.Compare(m.number, n) })
	return i
}

// Outbox returns the size of the messages that wait in a key's outbox.
func (a *Agenda) Outbox(key []byte) int { return a.outboxes.byKey[string(key)] }

// OutboxBytes is about the memory that all outboxes take, here and in their errands.
func (a *Agenda) OutboxBytes() int { return a.outboxes.bytes }

// Waiting counts the messages in all outboxes.
func (a *Agenda) Waiting() int { return len(a.outboxes.pairOf) }

// Receiver returns where a waiting message is going, if there is such a message.
func (a *Agenda) Receiver(key string, number base.Revision) (to base.Address, found bool) {
	if p := a.outboxes.pairOf[messageID{key, number}]; p != nil {
		return p.to, true
	}
	return to, false
}

// Marked reports whether a key has a mark for a receiver.
func (a *Agenda) Marked(key string, to base.Address) bool {
	p := a.outboxes.pairs[pairID{key, to}]
	return p != nil && p.marked
}

func (a *Agenda) noteOutboxRecord(r Record) error {
	if number, waits := wire.WaitingNumber(r.Name); waits && r.Time == 0 {
		a.dropMessage(messageID{r.Key, number})
	} else if waits {
		return a.addMessage(messageID{r.Key, number}, r)
	} else if to, isMark := wire.PairOf(r.Name); isMark {
		return a.noteMark(pairID{r.Key, to}, r)
	} else if _, failed := wire.FailedNumber(r.Name); failed && r.Time == 0 {
		a.outboxes.failed--
	} else if failed {
		a.outboxes.failed++
	}
	return nil
}

// open returns a pair that is about to change, which it makes if need be. close must follow.
func (a *Agenda) open(id pairID) *pair {
	o := &a.outboxes
	p := o.pairs[id]
	if p != nil {
		o.bytes -= p.memory()
		return p
	}
	if o.pairs == nil {
		o.pairs, o.pairOf, o.byKey = map[pairID]*pair{}, map[messageID]*pair{}, map[string]int{}
	}
	p = &pair{pairID: id}
	p.task = Task{owner: a, subject: p}
	o.pairs[id] = p
	return p
}

// close forgets a pair that has nothing left. moved says whether its next errand is another than before.
func (a *Agenda) close(p *pair, moved bool) {
	o := &a.outboxes
	if len(p.waiting) == 0 && !p.marked {
		a.remove(&p.task)
		delete(o.pairs, p.pairID)
		if len(o.pairs) == 0 {
			*o = outboxes{failed: o.failed} // A map keeps the memory of its largest size.
		}
		return
	}
	o.bytes += p.memory()
	if moved {
		a.changed(&p.task)
	}
}

func (a *Agenda) addMessage(id messageID, r Record) error {
	var stored pb.Message
	if err := stored.UnmarshalVT(r.Value); err != nil {
		return err
	}
	o, p := &a.outboxes, a.open(pairID{id.from, wire.AddressOf(stored.GetTo())})
	m, place := message{id.number, r.Time, MessageOverhead + len(r.Value)}, p.search(id.number)
	p.waiting, o.pairOf[id] = slices.Insert(p.waiting, place, m), p
	o.byKey[id.from] += m.bytes
	o.bytes += m.bytes
	a.close(p, place == 0)
	return nil
}

func (a *Agenda) dropMessage(id messageID) {
	o := &a.outboxes
	if o.pairOf[id] == nil {
		return
	}
	p := a.open(o.pairOf[id].pairID)
	place := p.search(id.number)
	o.bytes -= p.waiting[place].bytes
	o.byKey[id.from] -= p.waiting[place].bytes
	if o.byKey[id.from] == 0 {
		delete(o.byKey, id.from)
	}
	delete(o.pairOf, id)
	if place == 0 {
		p.waiting = p.waiting[1:]
	} else {
		p.waiting = slices.Delete(p.waiting, place, place+1)
	}
	a.close(p, place == 0)
}

func (a *Agenda) noteMark(id pairID, r Record) error {
	var mark pb.Mark
	if err := mark.UnmarshalVT(r.Value); err != nil {
		return err
	}
	p := a.open(id)
	p.marked, p.through, p.leastBirth = r.Time != 0, base.Revision(mark.GetThrough()), base.Time(mark.GetBirth())
	a.close(p, true)
	return nil
}

// wait lets a pair that has run dry linger, so that one which is in steady use is not retired between its messages.
func (p *pair) wait(clock Clock) time.Duration {
	if len(p.waiting) == 0 {
		return clock.Timeout
	}
	return 0
}

// errand delivers the pair's first messages or, if it has none, says so. The birth never goes back while the sender
// has its mark. So no delivery of the messages that are called done was born later than the errand that says so.
func (p *pair) errand(a *Agenda, applied Applied) Errand {
	own, birth := a.address(p.from), int64(max(applied.Time, p.leastBirth))
	e := Errand{To: []base.Address{p.to}, From: own, Report: &pb.Errand{Peer: wire.AddressProto(p.to)}}
	if len(p.waiting) == 0 {
		e.Report.Mark = &pb.Mark{Through: uint64(p.through), Birth: birth}
		e.Operation, e.Then = wire.OpRetire, wire.OpRetired
		e.Argument = wire.Encode(&pb.Errand{Peer: wire.AddressProto(own), Mark: e.Report.GetMark()})
		return e
	}
	delivery, bytes := &pb.Delivery{From: wire.AddressProto(own), FromSpace: a.space.Name, Birth: birth}, 0
	delivery.OutboxBytes = uint64(a.outboxes.byKey[p.from])
	for i, m := range p.waiting {
		bytes += m.bytes
		if i == deliveryMessages || i > 0 && bytes > deliveryBytes {
			break
		}
		delivery.Rows = append(delivery.Rows, &pb.Delivery_Row{Number: uint64(m.number), Message: applied.Message(p.from, m.number)})
		e.Report.Numbers = append(e.Report.Numbers, uint64(m.number))
	}
	e.Operation, e.Argument, e.Then = wire.OpDeliver, wire.Encode(delivery), wire.OpDelivered
	return e
}
