package apply

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// This is the receiver's side of messages. A delivery may come any number of times, and at any time. These rules have
// each message take effect once, in order for its pair of keys:
//
//   - A delivery starts at the oldest message that its sender had, and skips none.
//   - The receiver runs only those above its mark, and raises the mark in the same entry.
//   - The mark lapses only once the shard's horizon has passed the birth of every delivery that it must turn away.
//
// Reply records could not replace the mark, since they lapse and a message may wait for weeks. Marks must not pile up
// either, so a sender with nothing left reports the birth time of its last delivery. Once the horizon has passed that
// time, any stray delivery is refused for its age.

// deliver runs messages on the key that t has begun, as far as it can.
func (t *tx) deliver(d *pb.Delivery) *pb.ErrandResult {
	m := t.meta()
	if t.unstamped {
		return &pb.ErrandResult{Idle: true, Why: "its receiver's node cannot tell whether its clock is right"}
	}
	if base.Time(d.GetBirth()) < m.Horizon {
		// The new birth lies ahead, since the horizon follows close behind the time while reply records are short of room.
		birth := max(m.Time, m.Horizon).Add(t.evaluation.replyLife / 2)
		return &pb.ErrandResult{Mark: &pb.Mark{Birth: int64(birth)}}
	}
	from, result := wire.AddressOf(d.GetFrom()), new(pb.ErrandResult)
	id := t.markOf(wire.MessageMark, from)
	mark := t.readMark(id)
	before := mark.GetThrough()
	t.mail.senderBytes = int(d.GetOutboxBytes())
	for _, row := range d.GetRows() {
		if row.GetNumber() <= mark.GetThrough() {
			continue
		}
		if t.fault != nil || !t.fireKeyTimers() || !t.runMessage(d, row.GetMessage(), result) {
			break
		}
		mark.Through, t.evaluation.begun = row.GetNumber(), true
	}
	if mark.GetThrough() > before {
		t.putKeyRecord(id, cache.KeyRecord{Time: wire.Forever, Value: wire.Encode(mark)})
	}
	result.Mark, result.Idle = &pb.Mark{Through: mark.GetThrough()}, mark.GetThrough() < d.GetRows()[0].GetNumber()
	return result
}

// runMessage reports whether the message has taken effect or failed. If not, it says in held what that waits for.
func (t *tx) runMessage(d *pb.Delivery, encoded []byte, held *pb.ErrandResult) bool {
	var message pb.Message
	if message.UnmarshalVT(encoded) != nil {
		held.Why = "it does not decode"
		return false
	}
	t.begin(t.key)
	op := t.shard.machine.Operation([]byte(message.GetOperation()))
	held.Why = t.whyCannotRun(op, message.GetOperation())
	if held.GetWhy() != "" {
		return false
	}
	if t.lockedOut(false) {
		held.Why, held.Seen, held.WaitUs = "a transaction has locked its key", new(uint64(wire.AwaitsLock)), uint64(lockWait.Microseconds())
		return false
	}
	t.mail.unattended, t.mail.cause = true, message.GetCause()
	t.shard.tracer.beginMessage(message.GetTrace())
	defer t.shard.tracer.endTurn()
	result := t.runHandler(op, message.GetArgument())
	t.mail.unattended, t.mail.cause = false, nil
	switch {
	case result.Status == wire.OK:
	case result.Status == wire.Again:
		held.Why = string(result.Value)
	case result.Status == wire.Waiting:
		seen, wait := result.Waited()
		held.Why, held.Seen, held.WaitUs = "its handler waits", new(uint64(seen)), uint64(wait.Microseconds())
		if t.mail.obstacle != "" {
			held.Why = "its handler cannot send: " + t.mail.obstacle
		}
	default:
		held.Why = t.passErrorOn(d, &message, t.failureOf(result))
	}
	return held.GetWhy() == ""
}

// whyCannotRun says why a message's command, which may be nil, has to wait for a deploy or an operator.
func (t *tx) whyCannotRun(op *definition.Operation, name string) string {
	switch {
	case op == nil || op.Query:
		return fmt.Sprintf("its receiver's build of machine %q has no command %.128q", t.shard.machine.Name(), name)
	case op.Since > t.meta().Version:
		return t.whyTooEarly(op)
	default:
		return t.barred(name, false)
	}
}

func (t *tx) whyTooEarly(op *definition.Operation) string {
	return fmt.Sprintf("%q needs version %d of machine %q, and shard %d is at version %d; once every node has the new build, "+
		"run \"shardctl upgrade %[3]s\"", op.Name, op.Since, t.shard.machine.Name(), t.meta().Group, t.meta().Version)
}

func (t *tx) failureOf(result wire.Result) *pb.Failure {
	f := &pb.Failure{Machine: t.shard.machine.Name(), Text: result.Value, Panicked: result.Status == wire.Panicked}
	if result.Status == wire.Failed {
		name, text := result.Failure()
		f.Name, f.Text = []byte(name), []byte(text)
	}
	return f
}

// passErrorOn sends a handler's error back to the sender, as a message, or else keeps the failed message here. Either
// happens in the entry that raises the mark. It says why if it can do neither now.
func (t *tx) passErrorOn(d *pb.Delivery, message *pb.Message, failure *pb.Failure) (obstacle string) {
	message.Trace = t.shard.tracer.messageTrace(0)
	if message.GetOnError() == "" {
		message.FromSpace, message.FromKey = d.GetFromSpace(), d.GetFrom().GetKey()
		t.keepFailed(message, describeFailure(failure))
		return ""
	}
	if why := t.whyOutboxFull(forRelay); why != "" {
		return "its error cannot be sent back: " + why
	}
	t.post(outgoing{encoded: wire.Encode(&pb.Message{
		To: d.GetFrom(), ToSpace: d.GetFromSpace(), Operation: message.GetOnError(), Argument: message.GetArgument(), Cause: failure,
		Trace: message.GetTrace(),
	})})
	return ""
}

func describeFailure(f *pb.Failure) string {
	text := strings.ToValidUTF8(string(f.GetText()), "\uFFFD")
	if f.GetPanicked() {
		return "its handler panicked: " + text
	}
	return text
}

// retire lets the mark for a sender lapse, if that has called all its messages done. There may be no mark yet, if an
// operator has discarded them.
func (t *tx) retire(from base.Address, done *pb.Mark) {
	id := t.markOf(wire.MessageMark, from)
	mark := t.readMark(id)
	mark.Birth = max(mark.GetBirth(), done.GetBirth())
	lapses := base.Time(mark.GetBirth()) + 1
	if mark.GetThrough() > done.GetThrough() {
		lapses = max(lapses, t.keyRecord(id).Time) // This word has come late.
	}
	mark.Through = max(mark.GetThrough(), done.GetThrough())
	t.putKeyRecord(id, cache.KeyRecord{Time: lapses, Value: wire.Encode(mark)})
}

// markOf names the mark that the key that t has begun keeps for another, as a receiver or as a sender.
func (t *tx) markOf(kind *wire.KeyRecordKind, peer base.Address) cache.KeyRecordID {
	return cache.KeyRecordID{Kind: kind, Key: string(t.key), Name: wire.PairName(peer)}
}

// readMark returns a zero mark if there is none. The caller checks t.fault.
func (t *tx) readMark(id cache.KeyRecordID) *pb.Mark {
	mark := new(pb.Mark)
	if err := mark.UnmarshalVT(t.keyRecord(id).Value); err != nil {
		t.fault = errors.Join(t.fault, fmt.Errorf("a mark does not decode: %w", err))
	}
	return mark
}
