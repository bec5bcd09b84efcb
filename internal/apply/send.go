package apply

import (
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// maxOutboxBytes is the size at which a key's outbox is full for a client's command. It is full for a timer or a
	// message only at twice that, so that clients cannot fill the outboxes of two keys that answer each other.
	maxOutboxBytes = 1 << 20
	// outboxWait is how long a command whose messages cannot be taken waits, unless its key's outbox shrinks first.
	outboxWait = 250 * time.Millisecond
)

// mail is the messages of the running handler.
type mail struct {
	sent []outgoing
	// obstacle says why they cannot be taken now. The handler then has no effect, and is run again later.
	obstacle string

	// unattended is set while the handler is a timer's or a message's, and so has no caller to turn away.
	unattended bool
	// senderBytes is set while it is a message's, to the size of that sender's outbox.
	senderBytes int
	// cause is set while it runs because a message has failed.
	cause *pb.Failure
}

// outgoing is an encoded pb.Message. due is zero unless it is delayed.
type outgoing struct {
	encoded []byte
	due     base.Time
}

// Room is how much of their budget the locks and the outboxes of a node's shards take. Each has Limit to itself. The
// zero value sets no limit.
type Room struct{ Locks, Outboxes, Limit int }

// lacksLocks lets the transactions that are under way go on for longer than it lets new ones begin.
func (r Room) lacksLocks(first bool) bool {
	return r.Limit != 0 && (r.Locks > r.Limit || first && r.Locks > r.Limit/2)
}

// Send implements definition.Store.
func (t *tx) Send(m definition.Message) { t.send(m, t.RunsOnce()) }

// send refuses the message unless the command runs once. One that was proposed before the shard's upgrade does not, even
// if it is applied after it.
func (t *tx) send(m definition.Message, runsOnce bool) {
	t.mustBeCommand()
	switch {
	case !runsOnce:
		t.refuse("%v", refusal.NeedsV2("a message"))
	case len(m.Key) > base.MaxKeyBytes:
		t.refuse("a message's key is %d bytes, over the limit of %d", len(m.Key), base.MaxKeyBytes)
	case len(m.Argument) > base.MaxValueBytes:
		t.refuse("a message's argument is %d bytes, over the limit of %d", len(m.Argument), base.MaxValueBytes)
	case len(t.mail.sent) == base.MaxSends:
		t.refuse("it sends more than the limit of %d messages for one command", base.MaxSends)
	}
	to := t.receivingSpace(m)
	encoded := wire.Encode(&pb.Message{
		To: &pb.Address{Space: uint64(to.ID), Key: []byte(m.Key)}, ToSpace: to.Name,
		Operation: m.Operation, Argument: m.Argument, OnError: m.OnError, Trace: t.shard.tracer.messageTrace(m.Due),
	})
	t.spend(len(encoded) + recordBytes(t.key, m.Due != 0))
	t.mail.sent = append(t.mail.sent, outgoing{encoded, m.Due})
}

// receivingSpace looks up the space that a message names, or unwinds the handler.
func (t *tx) receivingSpace(m definition.Message) base.Space {
	to := t.shard.meta.Space
	if m.Space != "" && m.Space != to.Name {
		if t.evaluation == nil {
			return base.Space{} // It is being probed, and the message goes nowhere.
		}
		var known bool
		to, known = t.evaluation.directory.Spaces[m.Space]
		if !known {
			t.refuseUnknown(m.Space)
		}
		if t.meta().Sealed {
			t.refuse("it sends a message to space %q, and its own is being dropped", to.Name)
		}
	}
	if to.Machine != m.Machine {
		t.refuse("it sends %q of machine %q to space %q, which is served by machine %q", m.Operation, m.Machine, to.Name, to.Machine)
	}
	return to
}

// refuseUnknown fails a client's command, unless the space may only be too new for this node. A timer or a message
// waits for the space instead, since it would otherwise be spent.
func (t *tx) refuseUnknown(space string) {
	why := fmt.Sprintf("it sends a message to space %.128q, and there is none: make it with `shardctl space create`", space)
	if t.mail.unattended || !t.evaluation.directory.Complete {
		t.mail.obstacle = why
	}
	t.refuse("%s", why)
}

// Cause implements definition.Store.
func (t *tx) Cause() *calling.Failure {
	c := t.mail.cause
	if c == nil {
		return nil
	}
	return &calling.Failure{Machine: c.GetMachine(), Name: string(c.GetName()), Message: string(c.GetText()), Panicked: c.GetPanicked()}
}

// checkOutbox notes an obstacle if the handler that has just succeeded sends anything for which there is no room.
// Delayed messages take no memory until they are due.
func (t *tx) checkOutbox() {
	if !slices.ContainsFunc(t.mail.sent, func(m outgoing) bool { return m.due == 0 }) {
		return
	}
	switch {
	case !t.mail.unattended:
		t.mail.obstacle = t.whyOutboxFull(forClient)
	case t.evaluation.firing == nil && len(t.mail.sent) == 1:
		t.mail.obstacle = t.whyOutboxFull(forRelay)
	default:
		t.mail.obstacle = t.whyOutboxFull(forUnattended)
	}
}

// urgency is how many times a client's share of its node's budget for outboxes a sender may fill.
type urgency int

const (
	forClient     urgency = 1
	forUnattended urgency = 2
	// forRelay is for one message that takes the place of another. Only those can drain full outboxes whose messages are
	// all answered, as when one node has taken over the shards of others.
	forRelay urgency = 8
)

// whyOutboxFull says why the key that t has begun can send nothing now, or returns "" if it can. When the node is short
// of memory, keys that have messages waiting are stopped first, so that a few which are stuck do not stop the others.
func (t *tx) whyOutboxFull(u urgency) string {
	keyLimit, nodeLimit := maxOutboxBytes*int(min(u, forUnattended)), t.evaluation.room.Limit/2*int(u)
	waiting := t.shard.unsettled.agenda.Outbox(t.key) + t.shard.pending.posted[string(t.key)]
	if waiting > 0 && u != forRelay {
		nodeLimit /= 2
	}
	switch {
	// Any circle of full outboxes has one that is no fuller than the one before it, and so can go on.
	case waiting >= keyLimit && (u != forRelay || waiting > t.mail.senderBytes):
		return "the key's outbox is full"
	case nodeLimit != 0 && t.evaluation.room.Outboxes > nodeLimit:
		return "the outboxes on its leader's node are full"
	default:
		return ""
	}
}

// post numbers a message from the key that t has begun, and stores it there.
func (t *tx) post(m outgoing) {
	id, number := cache.KeyRecordID{Kind: wire.OutboxRecord, Key: string(t.key)}, t.takeRevision()
	record := cache.KeyRecord{Time: t.meta().Time, Value: m.encoded}
	if m.due == 0 {
		id.Name = wire.WaitingName(number)
		t.shard.pending.notePosted(id.Key, agenda.MessageOverhead+len(m.encoded))
	} else {
		id.Kind, id.Name = wire.DelayedMessage, wire.DelayedName(number)
		t.putTimer(timer{id.Key, id.Name, m.due})
	}
	t.addKeyRecord(id, record)
}

// postDelayed moves a message whose timer is due to the outbox of the key that t has begun. One that is put off loses its
// place in the order, so a full outbox takes it too, unless that would take memory from other keys.
func (t *tx) postDelayed(due timer) {
	if room := t.evaluation.room; room.Limit != 0 && room.Outboxes > room.Limit/4 {
		if why := t.whyOutboxFull(forUnattended); why != "" {
			t.putOff(due, why)
			return
		}
	}
	t.putTimer(timer{key: due.key, name: due.name})
	id := cache.KeyRecordID{Kind: wire.DelayedMessage, Key: due.key, Name: due.name}
	if delayed := t.keyRecord(id); delayed.Time != 0 {
		t.putKeyRecord(id, cache.KeyRecord{})
		t.post(outgoing{encoded: delayed.Value})
	}
}
