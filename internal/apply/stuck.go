package apply

import (
	"cmp"
	"fmt"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// This is what an operator can do about messages that are overdue or have failed.

// listStuck answers a leader's scan for wire.OpMessages, whose argument is empty or a space's name. The page has the
// shard's first sharddpb.StuckMessages, however many more there are.
func (s *Shard) listStuck(db *statedb.DB, scan *sharddpb.Scan) (*sharddpb.Page, error) {
	page, only := &sharddpb.Page{Next: []byte(s.meta.Span.End)}, string(scan.GetArgument())
	if err := s.loadAgenda(db); err != nil || s.unsettled.agenda == nil {
		return page, err
	}
	t := &tx{shard: s, db: db}
	add := func(stuck *sharddpb.StuckMessage) (more bool) {
		if only == "" || only == stuck.GetFromSpace() || only == stuck.GetToSpace() {
			page.Keys = append(page.Keys, nil)
			page.Results = wire.AppendResult(page.Results, wire.Result{Value: wire.Encode(stuck)})
		}
		return t.fault == nil && len(page.Keys) < maxPageKeys && len(page.Results) < base.MaxResultsBytes
	}
	err := s.eachRecord(db, wire.OutboxRecord, func(r agenda.Record) bool {
		number, failed := wire.FailedNumber(r.Name)
		return !failed || add(s.describeStuck(r.Key, number, t.decodeMessage(r.Value), r.Time))
	})
	for _, overdue := range s.unsettled.agenda.Overdue() {
		stuck := s.describeStuck(overdue.Key, overdue.Number, t.decodeMessage(t.waitingMessage(overdue.Key, overdue.Number)), overdue.Sent)
		stuck.Failed, stuck.Why = false, overdue.Why
		if !add(stuck) {
			break
		}
	}
	if err := cmp.Or(err, t.fault); err != nil {
		return nil, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	return page, nil
}

// describeStuck describes a failed message that is kept at key.
func (s *Shard) describeStuck(key string, number base.Revision, m *pb.Message, since base.Time) *sharddpb.StuckMessage {
	stuck := &sharddpb.StuckMessage{
		Id:     wire.MessageID{At: base.Address{Space: s.meta.Space.ID, Key: key}, Number: number}.String(),
		Failed: true, FromSpace: s.meta.Space.Name, FromKey: []byte(key), ToSpace: m.GetToSpace(), ToKey: m.GetTo().GetKey(),
		Operation: m.GetOperation(), Since: int64(since), Why: m.GetWhy(),
	}
	if m.GetFromSpace() != "" {
		stuck.FromSpace, stuck.FromKey = m.GetFromSpace(), m.GetFromKey()
	}
	return stuck
}

// settleForOperator retries or discards a message at the key that t has begun. It fails if there is none, which the
// operator is told.
func (t *tx) settleForOperator(operation string, errand *pb.Errand) wire.Result {
	numbers, toSpace := errand.GetNumbers(), errand.GetToSpace()
	if len(numbers) != 1 {
		return invalid("the argument of %s does not name one message", operation)
	}
	number := base.Revision(numbers[0])
	failedID, waitingID := t.outboxRecord(wire.FailedName(number)), t.outboxRecord(wire.WaitingName(number))
	failed, waiting := t.readMessage(failedID), t.readMessage(waitingID)
	switch {
	case failed == nil && waiting == nil:
		return wire.Failure("", "no such message")
	case toSpace != "" && (failed == nil || failed.GetFromSpace() != ""):
		return invalid("only a message that has failed because its space is gone can be sent to another: leave out --to")
	case failed == nil && operation == wire.OpRetry:
		t.raiseOwnMark(wire.AddressOf(waiting.GetTo()), nil) // Any change to its pair has it tried at once.
	case failed == nil:
		// A delivery of it may be on its way, and would leave a mark that only this one gets retired.
		t.raiseOwnMark(wire.AddressOf(waiting.GetTo()), &pb.Mark{Through: uint64(number)})
		t.putKeyRecord(waitingID, cache.KeyRecord{})
	case operation == wire.OpRetry:
		return t.sendAgain(failedID, failed, toSpace)
	default:
		t.putKeyRecord(failedID, cache.KeyRecord{})
	}
	return wire.Result{}
}

// sendAgain sends a failed message as a new one. If its space was dropped, it goes to toSpace or else to the space that now
// has that name. If a restore left its space out, that name may well be the original's, where the message may have run and
// to which a copy must never write by itself. So it then goes only where the operator says.
func (t *tx) sendAgain(id cache.KeyRecordID, message *pb.Message, toSpace string) wire.Result {
	to := t.meta().Space
	if message.GetFromSpace() == "" {
		if message.GetTo().GetSpace() == 0 && toSpace == "" {
			return invalid("the message comes from a backup, and space %q was not restored with it. A space of that name may be the "+
				"original, where it may have run already: discard it, or name the space that is to get it with --to", message.GetToSpace())
		}
		message.ToSpace = cmp.Or(toSpace, message.GetToSpace())
		var known bool
		to, known = t.evaluation.directory.Spaces[message.GetToSpace()]
		if !known || to.FSM {
			return invalid("the message is for space %.128q, and there is no keyed space of that name: make or restore it first", message.GetToSpace())
		}
	}
	message.To = &pb.Address{Space: uint64(to.ID), Key: message.GetTo().GetKey()}
	message.Why, message.FromSpace, message.FromKey = "", "", nil
	t.putKeyRecord(id, cache.KeyRecord{})
	t.post(outgoing{encoded: wire.Encode(message)})
	return wire.Result{}
}
