package route

import (
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestRetryAfterLostReplyAndSplitIsTheSameCommand(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	first := g.sent(1)
	g.breaks(1)
	g.backOff()
	g.refuse(g.sent(2), refusal.WrongShard, 0, at(counters(5), 10, 2, "", "m", 2))
	g.located(at(counters(5), 11, 2, "m", "", 3))

	again := g.sent(3)
	g.wantRepeat(first, again)
	if again.Parcel.GetShard() != 11 {
		t.Fatalf("the retry went to shard %d, want the right half", again.Parcel.GetShard())
	}

	// The retry holds back the low-water mark of neither half's new commands.
	for key, node := range map[string]uint8{"a": 2, "y": 3} {
		g.incr(key)
		if fresh := g.sent(0); fresh.client == first.client || uint8(fresh.Node) != node || len(fresh.calls) != 1 {
			t.Fatalf("a new command for %q went to node %d under client %x", key, fresh.Node, fresh.client)
		}
	}
	g.answer(again, ok("1"))
	g.wantResult(c, "1")
}

func TestRetryFollowsAMoveToNewNodes(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	first := g.sent(1)
	g.breaks(1)
	g.backOff()
	g.refuse(g.sent(2), refusal.WrongShard, 0)

	moved := at(counters(5), 10, 1, "", "", 7)
	moved.Shard.Config = &sharddpb.Config{Index: 9, Voters: []*sharddpb.Member{{Node: 7, Replica: 4}}}
	g.located(moved)
	g.backOff()
	again := g.sent(7)
	g.wantRepeat(first, again)
	g.answer(again, ok("1"))
	g.wantResult(c, "1")
}

func TestWriteThatMaySurviveIsNeverCalledNotApplied(t *testing.T) {
	for _, code := range []refusal.Code{refusal.NotLeader, refusal.Busy, refusal.Invalid, refusal.UnknownOperation} {
		g := warmRig(t)
		c := g.incr("x")
		g.refuse(g.sent(1), refusal.Uncertain, 2)
		g.refuse(g.sent(2), code, 0)
		g.abandon(c)
		g.wantCode(c, calling.ErrUnknownOutcome, code)
	}
}

func TestUnsentAndRefusedAttemptsAreNotApplied(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	g.refuse(g.sent(1), refusal.NotLeader, 2)
	g.sent(2)
	g.Unsent(2, errReset)
	g.abandon(c)
	g.wantError(c, calling.ErrNotApplied, errGaveUp, errReset)
}

func TestGivingUpInFlightIsUnknownOnlyForACommand(t *testing.T) {
	g := warmRig(t)
	command, query := g.incr("x"), g.get("x", sharddpb.Read_READ_LOG)
	g.Close(errGaveUp)
	g.flush()
	g.wantError(command, calling.ErrUnknownOutcome, errGaveUp)
	g.wantError(query, calling.ErrNotApplied, errGaveUp)
	g.answer(g.sent(1), ok("late"))
	g.wantError(command, calling.ErrUnknownOutcome)
}

func TestLowWaterWaitsForTheOldestCommand(t *testing.T) {
	g := warmRig(t, func(o *Options) { o.ShardParcels = 3 })
	oldest := g.incr("a")
	g.sent(1)
	g.incr("b")
	g.answer(g.sent(1), ok("1"))
	g.incr("c")
	if a := g.sent(1); a.lowWater != 1 || a.calls[0].Seq != 3 {
		t.Fatalf("low water %d and seq %d, want 1 and 3", a.lowWater, a.calls[0].Seq)
	}
	g.abandon(oldest)
	g.incr("d")
	if a := g.sent(1); a.lowWater != 3 {
		t.Fatalf("low water %d, want 3", a.lowWater)
	}
}

func TestPastTheHorizonANewCommandWorksAndAnOldOneIsUnknown(t *testing.T) {
	g := warmRig(t)
	old := g.incr("x")
	g.sent(1)
	g.breaks(1)
	fresh := g.incr("y")
	g.backOff()

	shardTime := epoch.Add(time.Hour + g.now)
	g.answer(g.sent(2), wire.BirthRefusal(shardTime), wire.BirthRefusal(shardTime))
	g.wantError(old, calling.ErrUnknownOutcome)
	again := g.sent(2)
	if len(again.calls) != 1 || again.calls[0].Birth != shardTime {
		t.Fatalf("sent %+v, want one command born at %d", again.calls, shardTime)
	}
	g.answer(again, ok("1"))
	g.wantResult(fresh, "1")

	g.pass(time.Second)
	g.incr("z")
	if birth, want := g.sent(2).calls[0].Birth, shardTime.Add(time.Second); birth != want {
		t.Fatalf("a later command was born at %d, want %d by the shard's clock", birth, want)
	}
}

func TestOnlyACommandThatCannotHaveRunMovesToARecreatedSpace(t *testing.T) {
	g := warmRig(t)
	unsure := g.incr("x")
	g.sent(1)
	g.breaks(1)
	sure := g.incr("y")
	g.backOff()
	g.refuse(g.sent(2), refusal.WrongShard, 0)
	g.located(at(counters(6), 20, 1, "", "", 3))

	g.wantCode(unsure, calling.ErrUnknownOutcome, refusal.NotFound)
	g.answer(g.sent(3), ok("1"))
	g.wantResult(sure, "1")
}

func TestResultThatDidNotFitIsAskedForAgain(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	first := g.sent(1)
	g.answer(first, wire.Result{Status: wire.Again})
	again := g.sent(1)
	g.wantRepeat(first, again)
	g.refuse(again, refusal.Busy, 0)
	g.abandon(c)
	g.wantError(c, calling.ErrUnknownOutcome)
}

func TestUnknownOperationFailsOnlyItsOwnCalls(t *testing.T) {
	g := warmRig(t)
	known := &Call{Request: Request{Space: "s", Operation: "incr"}}
	g.Start(known)
	unknown := g.start(Request{Space: "s", Operation: "new"})
	g.Receipt(&sharddpb.Receipt{Id: g.sent(1).Parcel.GetId(), Refusal: &sharddpb.Refusal{Code: refusal.UnknownOperation, Operation: "new"}})
	g.flush()
	g.wantCode(unknown, calling.ErrNotApplied, refusal.UnknownOperation)
	g.answer(g.sent(1), ok("1"))
	g.wantResult(known, "1")
}

func TestRefusalOfAnAbandonedCallIsNotBlamedOnItsNeighbour(t *testing.T) {
	g := warmRig(t)
	known := &Call{Request: Request{Space: "s", Operation: "incr"}}
	g.Start(known)
	unknown := g.start(Request{Space: "s", Operation: "new"})
	id := g.sent(1).Parcel.GetId()
	g.abandon(unknown)
	g.Receipt(&sharddpb.Receipt{Id: id, Refusal: &sharddpb.Refusal{Code: refusal.UnknownOperation, Operation: "new"}})
	g.flush()
	g.abandon(known)
	g.wantCode(known, calling.ErrNotApplied, refusal.Unavailable)
}

func TestEachResultBecomesOneKindOfError(t *testing.T) {
	g := warmRig(t)
	run := func(results ...wire.Result) *Call {
		c := g.incr("x")
		g.answer(g.sent(1), results...)
		return c
	}
	for want, result := range map[calling.Failure]wire.Result{
		{Machine: "counter", Name: "full", Message: "full: 9"}: wire.Failure("full", "full: 9"),
		{Machine: "counter", Message: "oops", Panicked: true}:  {Status: wire.Panicked, Value: []byte("oops")},
	} {
		if got, _ := errors.AsType[*calling.Failure](run(result).Outcome.Err); got == nil || *got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	g.wantCode(run(wire.Result{Status: wire.Invalid}), calling.ErrNotApplied, refusal.Invalid)
	g.wantError(run(wire.Result{Status: 99}), calling.ErrUnknownOutcome)
	g.wantError(run(), calling.ErrUnknownOutcome, wire.ErrMalformed)
}
