package apply

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// sendTo is the action that has those others done at a key, by a message.
func sendTo(key string, acts ...action) action {
	argument, _ := json.Marshal(acts) // An action always encodes.
	return action{Do: "send", To: key, Value: string(argument)}
}

func TestADeliveryThatComesAgainRunsOnlyWhatIsNew(t *testing.T) {
	r := newRig(t, false)
	r.do("a", sendTo("b", note("1")), sendTo("b", note("2")))
	old := r.onlyErrand(wire.OpDeliver)
	reached := r.visit(old)
	r.restart()
	r.do("a", sendTo("b", note("3")))
	r.visit(r.onlyErrand(wire.OpDeliver))
	r.visit(old)
	r.report(old, reached)
	r.runErrands()
	r.wantLog("b", "123")
	r.wantNone(wire.OutboxRecord)
}

func TestAnOldDeliveryNeverRuns(t *testing.T) {
	r := newRig(t, false)
	r.do("a", sendTo("b", note("1")))
	r.pass(replyLife / 2)
	old := r.onlyErrand(wire.OpDeliver)
	r.runErrands()
	for range 8 {
		r.visit(old)
		r.pass(replyLife / 4)
		r.restart() // This sweeps a mark that has lapsed.
	}
	r.wantNone(wire.OutboxRecord, wire.MessageMark)
	r.wantLog("b", "1")
}

func TestAMarkLastsUntilItsSenderIsDone(t *testing.T) {
	r := newRig(t, false)
	r.do("a", sendTo("b", note("1")))
	first := r.onlyErrand(wire.OpDeliver)
	r.report(first, r.visit(first))
	retire := r.onlyErrand(wire.OpRetire)

	// The next message runs, but its sender does not hear so. Then comes the old word that the first was its last.
	r.do("a", sendTo("b", note("2")))
	r.visit(r.onlyErrand(wire.OpDeliver))
	r.pass(2 * replyLife)
	r.report(retire, r.visit(retire))
	r.restart()
	r.pass(2 * replyLife)
	r.restart()
	r.runErrands()
	r.wantLog("b", "12")
}

func TestAWaitOrALockHoldsUpOnlyItsPair(t *testing.T) {
	r := newRig(t, false)
	holder := r.attempt(1)
	holder.call("locked")
	r.do("a", sendTo("b", note("1")), sendTo("b", action{Do: "wait"}), sendTo("b", note("3")), sendTo("locked", note("1")), sendTo("c", note("1")))
	r.do("other", sendTo("b", note("o")))
	r.runErrands()
	r.wantLog("b", "1o")
	r.wantLog("c", "1")
	r.wantLog("locked", "")
	holder.tell(wire.OpAbort, done)
	r.runErrands()
	r.wantLog("locked", "1")
	if waiting := r.unsettled.agenda.Waiting(); waiting != 2 {
		t.Errorf("%d messages wait, want the two to b", waiting)
	}
}

func (r *rig) failedMessages() (failed []*pb.Message) {
	for _, record := range r.recordsOf(wire.OutboxRecord) {
		if _, is := wire.FailedNumber(record.Name); is {
			failed = append(failed, new(pb.Message))
			must(r.t, failed[len(failed)-1].UnmarshalVT(record.Value))
		}
	}
	return failed
}

func TestAFailedMessageIsKeptOrSentBack(t *testing.T) {
	r := newRig(t, false)
	r.do("a", sendTo("b", note("lost"), action{Do: "fail"}), sendTo("b", note("next")))
	r.runErrands()
	r.wantLog("b", "next")
	if failed := r.failedMessages(); len(failed) != 1 || string(failed[0].GetFromKey()) != "a" || failed[0].GetWhy() != "failed" {
		t.Fatalf("the failed messages are %v", failed)
	}

	// This one's argument fails at its sender too, and is then kept with its first cause.
	bounces := sendTo("b", action{Do: "fail"})
	bounces.Name = "do"
	r.do("0", bounces)
	r.runErrands()
	if failed := r.failedMessages(); len(failed) != 2 || string(failed[0].GetTo().GetKey()) != "0" || string(failed[0].GetCause().GetText()) != "failed" {
		t.Fatalf("the failed messages are %v", failed)
	}
}

func TestAMessageToADroppedSpaceIsKept(t *testing.T) {
	r := newRig(t, false)
	r.do("a", sendTo("b"))
	e := r.onlyErrand(wire.OpDeliver)
	e.Report.SpaceGone = true
	r.report(e, nil)
	if failed := r.failedMessages(); len(failed) != 1 || len(r.dueErrands()) > 0 {
		t.Fatalf("the failed messages are %v", failed)
	}
}

func TestAFailedCommandSendsNothing(t *testing.T) {
	r := newRig(t, false)
	r.want(r.do("a", sendTo("b"), action{Do: "fail"}), wire.Failed, "")
	r.do("a")
	r.wantNone(wire.OutboxRecord)
}

func TestADelayedMessageOutlivesItsKey(t *testing.T) {
	r := newRig(t, false)
	later := sendTo("b", note("later"))
	later.After = time.Hour
	r.do("a", note("here"), later, sendTo("b", note("now ")))
	r.do("a", action{Do: "clear"})
	r.restart()
	r.pass(time.Hour - time.Second)
	r.runErrands()
	r.wantLog("b", "now ")
	r.pass(time.Second)
	r.runErrands()
	r.wantLog("b", "now later")
	r.wantNone(wire.DelayedMessage, wire.Timer)
}

func TestAFullOutboxHoldsOnlyItsKeysSends(t *testing.T) {
	r := newRig(t, false)
	large := sendTo("b", note("."))
	large.Bytes = maxOutboxBytes / 4
	var commands []command
	for range 5 {
		commands = append(commands, r.command("a", note("."), large))
	}
	results := r.send(0, commands...)
	r.want(results[3], wire.OK, "")
	r.want(results[4], wire.Waiting, "")
	r.want(r.do("a", large), wire.Waiting, "")
	r.want(r.do("a", note("!")), wire.OK, "")
	r.want(r.do("other", sendTo("c")), wire.OK, "")
	r.wantLog("a", "....!")
	r.runErrands()
	r.want(r.do("a", large), wire.OK, "")
}

func TestKeysThatSendEachOtherEverMoreStayBounded(t *testing.T) {
	r := newRig(t, false)
	r.machine.Operation([]byte("do")).Run = answerTwice
	r.do("ping")
	for range 12 {
		r.runErrands()
	}
	const most = 2*maxOutboxBytes + 2*(agenda.MessageOverhead+2*answerBytes)
	ping, pong := r.unsettled.agenda.Outbox([]byte("ping")), r.unsettled.agenda.Outbox([]byte("pong"))
	if ping < maxOutboxBytes || max(ping, pong) > most {
		t.Errorf("the outboxes hold %d and %d bytes", ping, pong)
	}
	r.want(r.do("other"), wire.OK, "")
}

const answerBytes = 16 << 10

func answerTwice(store definition.Store, _ []byte) wire.Result {
	if peer, plays := map[string]string{"ping": "pong", "pong": "ping"}[store.Key()]; plays {
		for range 2 {
			store.Send(definition.Message{Machine: "m", Key: peer, Operation: "do", Argument: make([]byte, answerBytes)})
		}
	}
	return wire.Result{}
}

func TestACommandFromBeforeTheUpgradeCannotSend(t *testing.T) {
	r := newRig(t, false)
	r.everywhere = true
	r.want(r.do("a", note("1"), sendTo("b")), wire.Invalid, "cluster version 2")
	r.wantLog("a", "")
}

func TestALateRetirementKeepsNoMarkForEver(t *testing.T) {
	r := newRig(t, false)
	r.do("a", sendTo("b"))
	first := r.onlyErrand(wire.OpDeliver)
	r.report(first, r.visit(first))
	late := r.onlyErrand(wire.OpRetire)
	r.do("a", sendTo("b"))
	r.runErrands()
	r.visit(late)
	r.pass(2 * replyLife)
	r.wantNone(wire.MessageMark)
}

func TestAFullOutboxOfMessagesThatAreAnsweredDrains(t *testing.T) {
	r := newRig(t, false)
	large := sendTo("a", sendTo("b", note("1")))
	large.Bytes = 3 * maxOutboxBytes
	r.do("a", large)
	r.runErrands()
	r.wantLog("b", "1")
}

func TestDelayedMessagesKeepTheirOrderInAFullOutbox(t *testing.T) {
	r := newRig(t, false)
	first, second, large := sendTo("b", note("1")), sendTo("b", note("2")), sendTo("c")
	first.After, second.After, large.Bytes = time.Second, 2*time.Second, 3*maxOutboxBytes
	r.do("a", first, second, large)
	for range 10 {
		r.pass(time.Second)
		r.runErrands()
	}
	r.wantLog("b", "12")
}
