package apply

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	done    = pb.TransactionReply_KIND_DONE
	expired = pb.TransactionReply_KIND_EXPIRED
)

// attempt is a transaction as its client has it. One with a lower number is older.
type attempt struct {
	*rig
	id     base.TransactionID
	home   *pb.Address
	locked []*pb.Address
}

func (r *rig) attempt(number byte) *attempt { return &attempt{rig: r, id: base.TransactionID{number}} }

func (a *attempt) request(operation, key string, request *pb.TransactionRequest) *pb.TransactionReply {
	a.t.Helper()
	request.Id = a.id[:]
	result, reply := a.builtIn(operation, key, wire.Encode(request)), new(pb.TransactionReply)
	a.want(result, wire.OK, "")
	must(a.t, reply.UnmarshalVT(result.Value))
	return reply
}

func (a *attempt) try(key string, acts ...action) *pb.TransactionReply {
	argument, err := json.Marshal(acts)
	must(a.t, err)
	reply := a.request(wire.OpCall, key, &pb.TransactionRequest{Age: int64(a.id[0]), Home: a.home, Operation: "do", Argument: argument})
	if reply.GetKind() == done && a.home == nil {
		a.home = a.addressOf(key)
	} else if reply.GetKind() == done && key != string(a.home.GetKey()) {
		a.locked = append(a.locked, a.addressOf(key))
	}
	return reply
}

func (a *attempt) call(key string, acts ...action) wire.Result {
	a.t.Helper()
	reply := a.try(key, acts...)
	a.wantKind(reply, done)
	return wire.Result{Status: wire.Status(reply.GetStatus()), Value: reply.GetResult()}
}

func (a *attempt) tell(operation string, want pb.TransactionReply_Kind) {
	a.t.Helper()
	a.wantKind(a.request(operation, string(a.home.GetKey()), &pb.TransactionRequest{Keys: a.locked}), want)
}

func (a *attempt) wantKind(reply *pb.TransactionReply, want pb.TransactionReply_Kind) {
	a.t.Helper()
	if reply.GetKind() != want {
		a.t.Fatalf("transaction %d was told %v, want %v", a.id[0], reply.GetKind(), want)
	}
}

// onTwoKeys returns a pending transaction that has written "1" at its home, a, and at b.
func onTwoKeys(t *testing.T) *attempt {
	a := newRig(t, false).attempt(5)
	a.call("a", note("1"))
	a.call("b", note("1"))
	return a
}

func (a *attempt) wantBoth(text string) {
	a.t.Helper()
	a.runErrands()
	a.wantLog("a", text)
	a.wantLog("b", text)
	a.wantNone(wire.LockRecord)
}

func TestATransactionSeesItsOwnWritesAndLosesOnlyAFailedCalls(t *testing.T) {
	a := onTwoKeys(t)
	for _, key := range []string{"a", "b"} {
		a.want(a.call(key, note("x"), action{Do: "fail"}), wire.Failed, "")
		a.restart()
		a.want(a.call(key, note("2"), readLog), wire.OK, `"12"`)
	}
	a.tell(wire.OpCommit, done)
	a.restart()
	a.wantBoth("12")
}

func TestAnAbortLeavesNothing(t *testing.T) {
	a := onTwoKeys(t)
	a.call("b", action{Do: "timer", Name: "tick", After: time.Hour}, action{Do: "send", To: "c", Value: "[]"})
	a.tell(wire.OpAbort, done)
	a.wantBoth("")
	a.wantNone(wire.OutboxRecord, wire.MessageMark, wire.Timer)
}

func TestPlainCallsWaitForALock(t *testing.T) {
	a := onTwoKeys(t)
	a.call("read", readLog)
	for _, key := range []string{"a", "b", "read"} {
		a.want(a.do(key, note("plain")), wire.Waiting, "")
	}
	a.wantLog("read", "")

	// The transaction has committed, so a read of b may neither miss its write nor run before it is resolved.
	a.tell(wire.OpCommit, done)
	a.restart()
	a.want(a.ask("b", readLog), wire.Waiting, "")
	stale, err := a.QueryStale(a.db, a.section("ask", 0, command{key: "b", acts: []action{readLog}}), 0)
	must(t, err)
	a.want(a.results(stale.Results)[0], wire.OK, "false")
	if _, locked, err := a.ScanCommitted(a.db, &sharddpb.Scan{From: []byte("b"), Limit: 10}, 0, a.meta.Revision); err != nil || !locked {
		t.Errorf("a scan passed over a key that a committed transaction makes: %v", err)
	}
	a.wantBoth("1")
}

func TestAPlainCallSeesALockFromTheSameEntry(t *testing.T) {
	r := newRig(t, false)
	id := base.TransactionID{1}
	call := wire.Encode(&pb.TransactionRequest{Id: id[:], Operation: "do", Argument: []byte("[]")})
	first := wire.AppendCall(wire.BeginSection(nil, base.ClientID{2}, 1), 1, r.now, wire.OpCall, "a", call)
	_, evaluated := r.evaluate(sections(first, r.section("do", 0, r.command("a", note("plain")))))
	r.want(r.results(evaluated.Answers[1].Results)[0], wire.Waiting, "")
}

func TestOnlyAnOlderTransactionWaitsWhileItHoldsLocks(t *testing.T) {
	holder := onTwoKeys(t)
	older, younger := holder.attempt(4), holder.attempt(6)
	younger.wantKind(younger.try("b"), pb.TransactionReply_KIND_WAIT)
	older.call("x")
	younger.call("y")
	older.wantKind(older.try("b"), pb.TransactionReply_KIND_WAIT)
	younger.wantKind(younger.try("b"), pb.TransactionReply_KIND_YIELD)
}

func TestATransactionWaitsOnlyForTheHolderThatItWasToldOf(t *testing.T) {
	holder := onTwoKeys(t)
	waiter := holder.attempt(4)
	waiter.call("x")
	told := waiter.try("a").GetHolder()
	for _, want := range []Watched{Held, Changed} {
		if got, err := holder.WatchHolder(holder.db, []byte("a"), told); got != want || err != nil {
			t.Fatalf("the watch gives %v and %v, want %v", got, err, want)
		}
		if want == Held {
			holder.tell(wire.OpCommit, done)
			holder.attempt(3).call("a")
		}
	}
}

func TestAFreedKeyGoesToPlainCallsAndThenToTheOldest(t *testing.T) {
	r := newRig(t, false)
	r.Lead(Leading{Term: 2, Turn: time.Second})
	holder, oldest, newcomer := r.attempt(5), r.attempt(1), r.attempt(9)
	holder.call("a")
	oldest.wantKind(oldest.try("a"), pb.TransactionReply_KIND_WAIT)
	r.unsettled.lines.plainWaits("a")
	holder.tell(wire.OpCommit, done)

	oldest.wantKind(oldest.try("a"), pb.TransactionReply_KIND_BACK_OFF)
	r.want(r.do("a"), wire.OK, "")
	newcomer.wantKind(newcomer.try("a"), pb.TransactionReply_KIND_BACK_OFF)
	oldest.call("a")
}

func TestADecisionNeverChanges(t *testing.T) {
	committed := onTwoKeys(t)
	committed.tell(wire.OpCommit, done)
	committed.tell(wire.OpAbort, expired)
	committed.pass(2 * base.TransactionLease)
	committed.want(committed.builtIn(wire.OpAsk, "a", wire.Encode(&pb.Errand{Transaction: committed.id[:]})), wire.OK, "")
	committed.wantBoth("1")

	aborted := onTwoKeys(t)
	aborted.tell(wire.OpAbort, done)
	aborted.tell(wire.OpCommit, expired)
	aborted.wantBoth("")
}

func TestLocksAreHeldUntilTheDecision(t *testing.T) {
	a := onTwoKeys(t)
	other := base.TransactionID{9}
	a.builtIn(wire.OpResolve, "b", wire.Encode(&pb.Errand{Transaction: other[:], Decision: wire.Aborted}))
	a.builtIn(wire.OpResolve, "b", wire.Encode(&pb.Errand{Transaction: a.id[:]}))
	a.builtIn(wire.OpForget, "a", wire.Encode(&pb.Errand{Transaction: a.id[:]}))
	a.runErrands()
	a.tell(wire.OpCommit, done)
	a.wantBoth("1")
}

func TestALeaseEndsUnlessItIsRenewed(t *testing.T) {
	live := onTwoKeys(t)
	for range 3 {
		live.pass(base.TransactionLease / 2)
		live.runErrands()
		live.tell(wire.OpRenew, done)
	}
	live.tell(wire.OpCommit, done)
	live.wantBoth("1")

	late := onTwoKeys(t)
	late.pass(base.TransactionLease)
	late.tell(wire.OpRenew, expired)
	late.tell(wire.OpCommit, expired)
	late.wantBoth("")

	dead := onTwoKeys(t)
	dead.pass(base.TransactionLease)
	dead.wantBoth("")
	dead.tell(wire.OpCommit, expired)
}

func TestALeaseIsNotRenewedPastTheLimit(t *testing.T) {
	a := onTwoKeys(t)
	const step = base.TransactionLease / 2
	for a.pass(step); a.now.Sub(start) < base.MaxTransactionTime; a.pass(step) {
		a.tell(wire.OpRenew, done)
	}
	a.tell(wire.OpRenew, pb.TransactionReply_KIND_TOO_LONG)
}

func TestAfterItsRecordIsDeletedACommitIsRememberedAndALateIntentAborts(t *testing.T) {
	a := onTwoKeys(t)
	commit := func() wire.Result {
		request := wire.Encode(&pb.TransactionRequest{Id: a.id[:], Keys: a.locked[:1]})
		entry, evaluated := a.evaluate(sections(wire.AppendCall(wire.BeginSection(nil, base.ClientID{7}, 1), 1, start, wire.OpCommit, "a", request)))
		a.apply(entry)
		return a.results(evaluated.Answers[0].Results)[0]
	}
	first := commit()
	a.wantBoth("1")
	if again := commit(); again.Status != wire.OK || string(again.Value) != string(first.Value) {
		t.Errorf("the commit was answered with %v, and its retry with %v", first, again)
	}
	a.call("b", note("late"))
	a.wantBoth("1")
}

func TestALockedKeysTimerWaits(t *testing.T) {
	for decision, cancels := range map[string]bool{wire.OpCommit: true, wire.OpAbort: false} {
		r := newRig(t, false)
		r.do("a", action{Do: "timer", Name: "tick", After: time.Second})
		a := r.attempt(1)
		a.call("a", action{Do: "cancel", Name: "tick"})
		r.pass(2 * time.Second)
		r.want(a.call("a", action{Do: "get", Name: "ticks"}), wire.OK, "false")
		a.tell(decision, done)
		r.pass(time.Millisecond)
		if fired := string(r.ask("a", action{Do: "get", Name: "ticks"}).Value) == `"|",true `; fired == cancels {
			t.Errorf("after %s, the timer has fired: %v", decision, fired)
		}
	}
}

func TestASealedShardBeginsAndCommitsNothing(t *testing.T) {
	a := onTwoKeys(t)
	a.meta.Sealed = true
	id := base.TransactionID{1}
	a.want(a.builtIn(wire.OpCall, "c", wire.Encode(&pb.TransactionRequest{Id: id[:], Operation: "do"})), wire.Invalid, "being dropped")
	a.tell(wire.OpCommit, expired)
	a.wantBoth("")
}

func TestNoLockIsTakenThatNothingWouldRelease(t *testing.T) {
	a := onTwoKeys(t)
	a.pass(base.TransactionLease)
	a.runErrands()
	a.wantKind(a.try("a", note("late")), expired)

	a.home = &pb.Address{Space: 99}
	a.wantKind(a.try("b", note("homeless")), expired)
	a.wantBoth("")
}

func TestATransactionCommitsOnlyIfItsHomeCanTellEveryKey(t *testing.T) {
	a := onTwoKeys(t)
	a.locked = append(a.locked, &pb.Address{Space: 99, Key: []byte("c")})
	a.tell(wire.OpCommit, expired)
	a.wantBoth("")
}

func TestAKeysIntentsAreLimitedByWhatTheirCommitWrites(t *testing.T) {
	a, key := newRig(t, false).attempt(1), strings.Repeat("k", base.MaxKeyBytes)
	sends := slices.Repeat([]action{sendTo("b")}, 1500)
	a.want(a.call(key, sends...), wire.OK, "")
	a.want(a.call(key, sends...), wire.OK, "")
	a.want(a.call(key, sends...), wire.Invalid, "more than the limit")
	a.want(a.do("j"+key[1:], slices.Repeat(sends, 3)...), wire.Invalid, "more than the limit")
}

func TestATransactionThatLacksMemoryLetsGoOfItsLocks(t *testing.T) {
	a := onTwoKeys(t)
	for home, want := range map[*pb.Address]pb.TransactionReply_Kind{nil: pb.TransactionReply_KIND_BACK_OFF, a.home: pb.TransactionReply_KIND_NO_ROOM} {
		a.room, a.home = Room{Locks: 2, Limit: 1}, home
		a.wantKind(a.try("c"), want)
	}
}
