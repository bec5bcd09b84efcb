package apply

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

func tickIn(d time.Duration) action { return action{Do: "timer", Name: "tick", After: d} }

// pass applies an empty entry, later.
func (r *rig) pass(d time.Duration) Outcome {
	r.now = r.now.Add(d)
	if r.everywhere || !r.meta.RunsOnce() {
		return r.apply(r.entry(raft.EntryCommands))
	}
	entry, done := r.evaluate(Work{})
	outcome := r.apply(entry)
	outcome.Misfired = done.Misfired
	return outcome
}

func (r *rig) wantTicks(key string, count int) {
	r.t.Helper()
	r.want(r.ask(key, action{Do: "get", Name: "ticks"}), wire.OK, fmt.Sprintf("%q", strings.Repeat("|", count)))
}

func TestTimerFiresOnceAndOnTime(t *testing.T) {
	for _, hashed := range []bool{false, true} {
		r := newRig(t, hashed)
		r.do("k\x00", tickIn(time.Hour), tickIn(time.Second))
		r.do("cancelled", tickIn(time.Second))
		r.do("cleared", tickIn(time.Second))
		r.do("undone", tickIn(time.Second), action{Do: "fail"})
		r.do("set after clearing", action{Do: "clear"}, tickIn(time.Second))
		r.restart()
		r.do("cancelled", action{Do: "cancel", Name: "tick"})
		r.do("cleared", action{Do: "clear"})
		r.pass(time.Second - time.Microsecond)
		r.wantTicks("k\x00", 0)
		r.pass(time.Microsecond)
		r.wantTicks("k\x00", 1)
		r.restart()
		r.pass(2 * time.Hour)
		for key, count := range map[string]int{"k\x00": 1, "set after clearing": 1, "cancelled": 0, "cleared": 0, "undone": 0} {
			r.wantTicks(key, count)
		}
		if r.meta.NextTimer != 0 {
			t.Fatalf("a shard with no timers has one due at %d", r.meta.NextTimer)
		}
	}
}

func TestTimerThatSetsItselfFiresOnceAnEntry(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "again"}, tickIn(-time.Hour))
	for count := range 3 {
		r.wantTicks("k", count)
		r.pass(time.Second)
	}
}

func TestFailedTimerIsUndoneSpentAndReported(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "fails"}, action{Do: "set", Name: "again"}, tickIn(time.Second))
	if got, want := r.pass(time.Second).Misfired, (Misfire{Key: "k", Timer: "tick", Why: "failed"}); got == nil || *got != want || r.meta.NextTimer != 0 {
		t.Fatalf("got %v and a timer at %d, want %v and none", got, r.meta.NextTimer, want)
	}
	r.wantTicks("k", 0)
}

func TestCommandNeverSeesAnExpiredKeyBehindABacklog(t *testing.T) {
	r := newRig(t, false)
	for i := range 2 * maxFired {
		r.do(fmt.Sprint("k", i), tickIn(time.Second))
	}
	r.do("z", action{Do: "set", Name: "v"}, action{Do: "timer", Name: definition.Expiry, After: 2 * time.Second})
	r.now = r.now.Add(time.Minute)
	r.want(r.do("z", action{Do: "revision"}), wire.OK, "@0 ")
	if !r.meta.TimersOverdue() {
		t.Fatal("one entry fired more timers than its limit")
	}
	if r.pass(0); r.meta.NextTimer != 0 {
		t.Fatal("the next entry did not fire the rest")
	}
}

func TestTimersFollowTheirKeys(t *testing.T) {
	left := newRig(t, false)
	left.do("a", tickIn(time.Second))
	left.do("y", tickIn(time.Second))
	left.do("z", tickIn(time.Hour))
	right := *left
	right.Shard = left.split(left.entry(raft.EntryStructural), &pb.Split{Epoch: 1, At: []byte("m"), Right: 3})
	left.write(left.Checkpoint(), right.Checkpoint())
	left.Saved()
	for _, half := range []*rig{left, &right} {
		half.pass(time.Minute)
		if fired := len(slices.Collect(half.dirty.All())); fired != 1 {
			t.Errorf("shard %d fired the timers of %d keys, and one of its own was due", half.meta.Group, fired)
		}
		half.write(half.Checkpoint())
		half.Saved()
	}
	left.absorb(right.Shard)
	left.wantTicks("z", 0)
	left.pass(time.Hour)
	for _, key := range []string{"a", "y", "z"} {
		left.wantTicks(key, 1)
	}
}

func TestBuildWithoutAStoredTimerParksOnLoggedCommands(t *testing.T) {
	r := newRig(t, false)
	r.everywhere = true
	r.do("k", tickIn(time.Second))
	r.machine = definition.NewMachine("m")
	r.restart()
	outcome, err := r.Apply(r.db, []raft.Entry{r.entry(raft.EntryCommands)}, 0)
	must(t, err)
	if parked := outcome.Parked; !strings.Contains(parked, `lacks timer "tick"`) {
		t.Fatalf("parked with %q", parked)
	}
}

// BenchmarkEntryBesideAMillionTimers shows that pending timers add little to a command.
func BenchmarkEntryBesideAMillionTimers(b *testing.B) {
	for _, pending := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint(pending), func(b *testing.B) {
			r := newRig(b, true)
			for i := range pending {
				r.setTimer(timer{fmt.Sprint("k", i), "tick", start.Add(time.Hour)})
			}
			for b.Loop() {
				r.do("k", action{Do: "set", Name: "v"})
			}
		})
	}
}
