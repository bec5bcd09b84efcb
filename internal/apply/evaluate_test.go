package apply

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// describe returns all that a shard's keys, timers and reply records hold.
func (r *rig) describe() string {
	var text []byte
	for _, key := range r.scan(&sharddpb.Scan{}) {
		text = fmt.Appendf(text, "%q: %s\n", key, r.ask(key, action{Do: "revision"}, action{Do: "range"}).Value)
	}
	must(r.t, r.loadTimers(r.db))
	if r.timers != nil {
		for t := range r.timers.byDue.Ascend {
			text = fmt.Appendln(text, t)
		}
	}
	if record := r.records.byClient[r.client]; record != nil {
		text = fmt.Appendln(text, record.LowWater, record.Birth)
		for _, one := range record.Replies {
			text = fmt.Appendln(text, one.Seq, new(recall).result(&tx{shard: r.Shard, db: r.db}, record, one))
		}
	}
	return string(fmt.Appendln(text, r.meta.Revision, r.meta.Time, r.meta.Horizon, r.meta.NextTimer))
}

func randomCommand(random *rand.Rand, r *rig) command {
	actions := randomActions(random, 4)
	switch random.IntN(8) {
	case 0, 1, 2:
		actions = append(actions, tickIn(time.Duration(random.IntN(6))*time.Second))
	case 3:
		actions = append(actions, action{Do: "cancel", Name: "tick"})
	case 4:
		actions = append(actions, action{Do: []string{"fail", "wait", "panic"}[random.IntN(3)]})
	}
	return r.command(fmt.Sprint(random.IntN(5)), actions...)
}

// Deltas must come to the same as running the commands on every replica, however many are pending, and whatever is
// retried meanwhile. The follower has no machine, so it cannot run a handler.
func TestDeltasDoWhatTheirCommandsWould(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			plain, leader, follower := newRig(t, true), newRig(t, true), newRig(t, true)
			plain.everywhere, follower.machine = true, nil
			var sent [][]byte
			var pending []raft.Entry
			var states []string
			for range 80 {
				plain.now = plain.now.Add(time.Duration(random.IntN(2)) * time.Second)
				leader.now, plain.once = plain.now, []string{"", "", "a", "b"}[random.IntN(4)]
				sent = append(sent, plain.section("do", plain.seq-min(plain.seq, 4), randomCommand(random, plain), randomCommand(random, plain)))
				batch := [][]byte{sent[len(sent)-1], sent[max(0, len(sent)-1-random.IntN(3))]}
				want := plain.apply(plain.entry(raft.EntryCommands, batch...)).Answers[0].Sections
				entry, done := leader.evaluate(sections(batch...))
				if !reflect.DeepEqual(done.Answers, want) {
					t.Fatalf("got answers\n%q, want\n%q", plain.results(done.Answers[0].Results), plain.results(want[0].Results))
				}
				pending, states = append(pending, entry), append(states, plain.describe())
				for len(pending) > 0 && random.IntN(2) == 0 {
					leader.apply(pending[0])
					follower.apply(pending[0])
					if got := leader.describe(); got != states[0] {
						t.Fatalf("with %d deltas pending, the leader has\n%s\nand should have\n%s", len(pending)-1, got, states[0])
					}
					pending, states = pending[1:], states[1:]
				}
				if random.IntN(4) == 0 {
					leader.write(leader.Checkpoint())
					leader.Saved()
					follower.restart()
				}
			}
			follower.apply(pending...)
			follower.machine = plain.machine
			if got, want := follower.describe(), plain.describe(); got != want {
				t.Fatalf("the follower has\n%s\nand should have\n%s", got, want)
			}
		})
	}
}

func TestOnlyEvaluationSeesAPendingDelta(t *testing.T) {
	r := newRig(t, false)
	before := r.describe()
	watched, err := r.Watch(r.db, []byte("k"), 0, nil)
	must(t, err)
	r.once = "id"
	entry, _ := r.evaluate(sections(r.section("do", 0, r.command("k", action{Do: "set", Name: "f"}, tickIn(time.Second)))))
	if again, _ := r.Watch(r.db, []byte("k"), 0, nil); watched != Held || again != Held || len(r.changes()) > 0 {
		t.Errorf("a watch saw the delta")
	}
	if got := r.describe(); got != before || r.DirtyBytes() != 0 {
		t.Errorf("the applied state changed to %s", got)
	}
	r.apply(entry)
	if changed := r.changes(); len(changed) != 1 || changed[0].Key != "k" || r.pending != nil {
		t.Errorf("applying the delta changed %v, and left %v pending", changed, r.pending)
	}
}

func TestDroppedDeltaLeavesNothingBehind(t *testing.T) {
	r := newRig(t, false)
	r.once = "id"
	c := r.command("k", action{Do: "get", Name: "f"}, action{Do: "set", Name: "f", Value: "v"})
	r.evaluate(sections(r.section("do", 0, c)))
	r.DropPending()
	r.want(r.send(0, c)[0], wire.OK, `"",false`)
	r.want(r.ask("k", action{Do: "get", Name: "f"}), wire.OK, `"v",true`)
}

func TestDeltaEndsByItsOutputAndTheNextGoesOn(t *testing.T) {
	r := newRig(t, false)
	var commands []command
	for i := range 10 {
		commands = append(commands, r.command(fmt.Sprint(i), action{Do: "set", Bytes: 400}, action{Do: "return", Bytes: i}))
	}
	work := sections(r.section("do", 0, commands...))
	work.MaxBytes = 1000
	for deltas := 1; ; deltas++ {
		entry, done := r.evaluate(work)
		if len(entry.Data) > 1500 {
			t.Fatalf("a delta has %d bytes", len(entry.Data))
		}
		r.apply(entry)
		work.Begun = done.Begun
		if len(done.Answers) == 0 {
			continue
		}
		results := r.results(done.Answers[0].Results)
		if deltas != 4 || len(results) != 10 || len(results[9].Value) != 9 || len(r.scan(&sharddpb.Scan{})) != 10 {
			t.Fatalf("%d deltas gave %q", deltas, results)
		}
		return
	}
}

func TestLargestDeltaFitsInAMessage(t *testing.T) {
	r := newRig(t, false)
	r.once = "id"
	c := r.command("k", action{Do: "set", Bytes: base.MaxWriteBytes}, action{Do: "return", Bytes: base.MaxValueBytes})
	entry, done := r.evaluate(sections(r.section("do", 0, c)))
	r.want(r.results(done.Answers[0].Results)[0], wire.OK, "")
	// Before it come a full entry and a full message, and each further field takes three bytes to frame.
	if size := len(entry.Data) + 1<<20 + base.MaxMessageBytes/32 + 3*(base.MaxWrites-1); size > base.MaxMessageBytes {
		t.Errorf("a message may have %d bytes", size)
	}
}

func TestTimerThatFillsEveryDeltaLetsCommandsIn(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "again"}, tickIn(0))
	work := sections(r.section("do", 0, r.command("k", action{Do: "clear"})))
	work.MaxBytes = 1
	for _, wantStarved := range []bool{true, false} {
		r.now = r.now.Add(time.Second)
		entry, done := r.evaluate(work)
		r.apply(entry)
		if done.Starved != wantStarved {
			t.Fatalf("starved is %v", done.Starved)
		}
		work.Starved = done.Starved
	}
	if r.meta.NextTimer != 0 {
		t.Error("the command did not cancel the timer")
	}
}

func TestTimerWithNoHandlerWaitsForOne(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "f"}, tickIn(time.Second))
	whole := r.machine
	r.machine = definition.NewMachine("m")
	r.machine.Add(whole.Operation([]byte("do")))
	r.restart()
	r.now = r.now.Add(time.Minute)
	entry, done := r.evaluate(sections(r.section("do", 0, r.command("k", action{Do: "set", Name: "g"}))))
	r.apply(entry)
	r.want(r.results(done.Answers[0].Results)[0], wire.OK, "")
	if m := done.PutOff; m == nil || m.Timer != "tick" || m.Key != "k" || r.meta.NextTimer != m.Again || r.meta.TimersOverdue() {
		t.Fatalf("got %+v, and the next timer at %d", m, r.meta.NextTimer)
	}
	r.machine = whole
	r.pass(minPutOff)
	r.wantTicks("k", 1)
}

func TestAppliedValuesDoNotAliasTheirEntry(t *testing.T) {
	r := newRig(t, false)
	r.once = "id"
	c := r.command("k", action{Do: "set", Name: "f", Value: "value"}, action{Do: "get", Name: "f"})
	entry, _ := r.evaluate(sections(r.section("do", 0, c)))
	r.apply(entry)
	want := r.describe()
	clear(entry.Data)
	if got := r.describe(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	r.want(r.do("k", c.acts...), wire.OK, `"value"`)
}

func TestDamagedDeltaParksAndChangesNothing(t *testing.T) {
	r := newRig(t, false)
	before := r.describe()
	entry, _ := r.evaluate(sections(r.section("do", 0, r.command("k", action{Do: "set", Name: "f"}))))
	entry.Data = append(bytes.Clone(entry.Data), 0xff)
	outcome, err := r.Apply(r.db, []raft.Entry{entry}, 0)
	must(t, err)
	if outcome.Parked == "" || r.describe() != before {
		t.Errorf("parked for %q, with %s", outcome.Parked, r.describe())
	}
}

func TestHurriedDeltaEndsAfterOneTimerOrCommand(t *testing.T) {
	r := newRig(t, false)
	r.do("a", tickIn(time.Second))
	r.do("b", tickIn(time.Second))
	r.now = r.now.Add(time.Minute)
	work := sections(r.section("do", 0, r.command("c", action{Do: "set"}), r.command("d", action{Do: "set"})))
	work.Hurried = func() bool { return true }
	// Timers and commands take turns.
	for _, want := range [][]string{{"a"}, {"a", "c"}, {"a", "b", "c"}, {"a", "b", "c", "d"}} {
		entry, done := r.evaluate(work)
		r.apply(entry)
		work.Begun, work.Starved = done.Begun, done.Starved
		if got := r.scan(&sharddpb.Scan{}); !reflect.DeepEqual(got, want) {
			t.Fatalf("the keys are %q, want %q", got, want)
		}
	}
}

func TestLargeResultsAreNotHeldFromOneDeltaToTheNext(t *testing.T) {
	r := newRig(t, false)
	large := action{Do: "return", Bytes: maxBegunBytes}
	work := sections(r.section("do", 0, r.command("a", large), r.command("b", large), r.command("c", large)), r.section("do", 0, r.command("d")))
	work.MaxBytes = 1
	_, done := r.evaluate(work)
	if len(done.Answers) != 1 || done.Begun.Calls != 0 || done.Starved {
		t.Fatalf("%d sections are answered, and %d calls of the next", len(done.Answers), done.Begun.Calls)
	}
	for i, want := range []wire.Status{wire.OK, wire.Again, wire.Again} {
		r.want(r.results(done.Answers[0].Results)[i], want, "")
	}
}

func TestLaterLeadersEntryEndsThePendingState(t *testing.T) {
	r := newRig(t, false)
	first, _ := r.evaluate(Work{})
	r.evaluate(Work{})
	r.apply(raft.Entry{EntryID: raft.EntryID{Index: first.Index, Term: first.Term + 1}, Kind: raft.EntryNoop})
	if r.pending != nil {
		t.Error("a deposed leader keeps what it evaluated")
	}
}

func TestReplyThatIsForgottenUnderAPendingDeltaDoesNotRunAgain(t *testing.T) {
	r := newRig(t, false)
	first := r.command("k", action{Do: "set"})
	r.want(r.send(0, first)[0], wire.OK, "")
	retry := r.section("do", 0, first)
	// Other clients' results push the first client's record out, while a delta is always pending.
	last, _ := r.evaluate(Work{})
	for client := byte(2); r.records.byClient[base.ClientID{1}] != nil; client++ {
		r.now, r.client = r.now+1, base.ClientID{client}
		next, _ := r.evaluate(sections(r.section("do", 0, r.command("other", action{Do: "return", Bytes: base.MaxValueBytes}))))
		r.apply(last)
		last = next
	}
	_, done := r.evaluate(sections(retry))
	r.want(r.results(done.Answers[0].Results)[0], wire.BadBirth, "")
}

func TestDeltaWritesOverNoValueThatAHandlerOrACheckpointHolds(t *testing.T) {
	r := newRig(t, false)
	constant := []byte("one")
	r.machine.Add(&definition.Operation{Name: "share", Run: func(store definition.Store, _ []byte) wire.Result {
		store.Set("f", constant)
		return wire.Result{}
	}})
	r.apply(r.entry(raft.EntryCommands, r.section("share", 0, r.command("k"))))
	r.do("k", action{Do: "set", Name: "f", Value: "two"})
	checkpoint := r.Checkpoint()
	r.do("k", action{Do: "set", Name: "f", Value: "six"})
	r.do("k", action{Do: "set", Name: "f", Value: "ten"})
	r.want(r.ask("k", action{Do: "get", Name: "f"}), wire.OK, `"ten"`)
	r.write(checkpoint)
	r.Shard = New(checkpoint.Meta, r.machine)
	r.want(r.ask("k", action{Do: "get", Name: "f"}), wire.OK, `"two"`)
	if string(constant) != "one" {
		t.Errorf("the handler's own bytes became %q", constant)
	}
}

func TestSmallNodeRefusesWritesThatItHasNoMemoryFor(t *testing.T) {
	r := newRig(t, false)
	work := sections(r.section("do", 0, r.command("a", action{Do: "set", Bytes: 100}), r.command("b", action{Do: "set", Bytes: 101})))
	work.WriteBytes = 100
	_, done := r.evaluate(work)
	results := r.results(done.Answers[0].Results)
	r.want(results[0], wire.OK, "")
	r.want(results[1], wire.Invalid, "--memory")
}
