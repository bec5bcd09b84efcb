package watch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/probe"
)

const (
	start  = base.Time(1e6)
	hourOn = start + base.Time(time.Hour/time.Microsecond)
)

// rig is a table whose watches are numbered in the order in which they were added.
type rig struct {
	Table[uint64]
	now    base.Time
	added  uint64
	probes int
	// handler fills in what a probe finds.
	handler func(*probe.Probe)
}

func newRig(handler func(*probe.Probe)) *rig { return &rig{now: start, handler: handler} }

func (r *rig) add(call probe.Call, end, due base.Time) *Watch[uint64] {
	r.added++
	w := &Watch[uint64]{Call: call, Token: r.added, End: end, Caller: r.added}
	r.Add(w, due)
	return w
}

func (r *rig) addMany(n int, call probe.Call) {
	for range n {
		r.add(call, 2*hourOn, hourOn)
	}
}

// settle runs probes until the table asks for no more.
func (r *rig) settle() (woken []*Watch[uint64]) {
	for probes := r.Probes(); len(probes) > 0; probes = r.Probes() {
		for i := range probes {
			probes[i].Wait = time.Hour
			r.handler(&probes[i])
		}
		r.probes += len(probes)
		woken = append(woken, r.Probed(probes, r.now)...)
	}
	return woken
}

func (r *rig) write(writes int, fields ...string) []*Watch[uint64] {
	return append(r.Changed(probe.Change{Key: "k", Writes: writes, Fields: fields}), r.settle()...)
}

func (r *rig) pass(d time.Duration) []*Watch[uint64] {
	r.now = r.now.Add(d)
	return append(r.Ring(r.now), r.settle()...)
}

func wantCallers(t *testing.T, ended []*Watch[uint64], want ...uint64) {
	t.Helper()
	var got []uint64
	for _, w := range ended {
		got = append(got, w.Caller)
	}
	if !slices.Equal(got, want) {
		t.Errorf("watches %v ended, want %v", got, want)
	}
}

func pop() probe.Call { return probe.Call{Key: "k", Operation: "pop", Command: true} }

// queue returns a handler that takes a job if there is one.
func queue(jobs *int) func(*probe.Probe) {
	return func(p *probe.Probe) {
		p.Verdict = probe.Waits
		if *jobs > 0 {
			p.Verdict = probe.Takes
		}
	}
}

func TestChangeEndsOnlyThatKeysBareWatchesAndOnlyOnce(t *testing.T) {
	r := newRig(nil)
	r.addMany(2, probe.Call{Key: "k"})
	r.addMany(1, probe.Call{Key: "kb"})
	wantCallers(t, r.Changed(probe.Change{Key: "k", IdempotencyKeys: []string{"a"}}))
	wantCallers(t, r.write(1), 1, 2)
	wantCallers(t, r.write(1))
	wantCallers(t, r.Clear(), 3)
	wantCallers(t, r.Changed(probe.Change{Key: "kb", Writes: 1}))
}

func TestWatchesExpireInOrderOfTheirEnds(t *testing.T) {
	r := newRig(nil)
	r.add(probe.Call{Key: "a"}, 30, 30)
	r.add(probe.Call{Key: "c"}, 10, 10)
	r.add(probe.Call{Key: "b"}, 20, 20)
	wantCallers(t, r.Ring(9))
	wantCallers(t, r.Ring(20), 2, 3)
	if end := r.Alarm(); end != 30 {
		t.Errorf("the next end is %d", end)
	}
	wantCallers(t, r.Ring(30), 1)
	if end := r.Alarm(); end != 0 {
		t.Errorf("an empty table has an end at %d", end)
	}
}

func TestKeyIsReleasedWithItsLastWatch(t *testing.T) {
	r := newRig(nil)
	r.addMany(1, pop())
	r.addMany(1, probe.Call{Key: "k"})
	wantCallers(t, r.Cancel(ID{"k", 3}))
	wantCallers(t, r.Cancel(ID{"k", 1}), 1)
	if keys := r.TakeReleased(); len(keys) != 0 {
		t.Errorf("%q are released while a call still waits", keys)
	}
	wantCallers(t, r.Cancel(ID{"k", 2}), 2)
	if keys := r.TakeReleased(); !slices.Equal(keys, []string{"k"}) {
		t.Errorf("%q are released", keys)
	}
}

func TestOneJobWakesOneConsumer(t *testing.T) {
	jobs := 0
	r := newRig(queue(&jobs))
	r.addMany(10_000, pop())
	for turn := range uint64(3) {
		jobs = 1
		wantCallers(t, r.write(1), turn+1)
		jobs = 0
		wantCallers(t, r.write(1))
		wantCallers(t, r.pass(time.Second))
	}
	// Now the job shows with no write, at the time that all of them asked for.
	jobs = 1
	wantCallers(t, r.pass(time.Hour), 4)
	if r.probes != 7 {
		t.Errorf("that took %d probes", r.probes)
	}
}

func TestBurstReachesConsumersQuickly(t *testing.T) {
	for writes, wantRounds := range map[int]int{1000: 1, 1: 10} {
		jobs := 1000
		r := newRig(queue(&jobs))
		r.addMany(10_000, pop())
		rounds := 0
		for woken := len(r.write(writes)); woken > 0; woken = len(r.write(woken)) {
			jobs -= woken
			rounds++
		}
		if jobs > 0 || jobs < -1000 || rounds != wantRounds {
			t.Errorf("1000 jobs from %d writes woke %d consumers in %d round trips", writes, 1000-jobs, rounds)
		}
	}
}

func TestDeadConsumersArePassedOverFasterAndFaster(t *testing.T) {
	jobs := 1
	r := newRig(queue(&jobs))
	r.addMany(10_000, pop())
	woken := len(r.write(1))
	for range 14 {
		if r.Alarm() != r.now.Add(patience) {
			t.Fatalf("at %d the alarm is set for %d", r.now, r.Alarm())
		}
		woken += len(r.write(1, "unrelated")) + len(r.pass(patience))
	}
	if woken != 10_000 {
		t.Errorf("%d were woken", woken)
	}
}

func TestQueriesAreAllWokenAndDoNotWaitForTurns(t *testing.T) {
	jobs := 1
	r := newRig(func(p *probe.Probe) {
		if p.Command {
			queue(&jobs)(p)
		}
	})
	r.addMany(2, pop())
	wantCallers(t, r.write(1), 1)
	get := probe.Call{Key: "k", Operation: "get"}
	r.add(get, hourOn, 0)
	r.add(get, hourOn, 0)
	wantCallers(t, r.settle(), 3, 4)
}

func TestWriteConcernsOnlyThoseWhoReadIt(t *testing.T) {
	row := func(i uint64) string { return fmt.Sprintf("q\x00%05d", i) }
	r := newRig(func(p *probe.Probe) {
		p.Verdict, p.Read = probe.Waits, []probe.Span{{First: p.Argument, Last: p.Argument + "5"}}
	})
	for i := range uint64(1000) {
		r.add(probe.Call{Key: "k", Operation: "await", Argument: row(i + 1)}, hourOn, 0)
	}
	r.settle()
	r.probes, r.handler = 0, func(*probe.Probe) {}
	wantCallers(t, r.write(1, "s", row(7)+"6", row(8), row(9)+"5"), 8, 9)
	if r.probes != 2 {
		t.Errorf("that took %d probes", r.probes)
	}
	r.Changed(probe.Change{Key: "k", Writes: 1, Whole: true})
	if woken := r.settle(); len(woken) != 998 {
		t.Errorf("deleting the key woke %d", len(woken))
	}
}

func TestResultUnderAnIdempotencyKeyWakesItsTwin(t *testing.T) {
	r := newRig(queue(new(0)))
	for i, name := range []string{"a", "b", ""} {
		r.Add(&Watch[uint64]{Call: pop(), Token: uint64(i), IdempotencyKey: name, End: hourOn, Caller: uint64(i)}, hourOn)
	}
	wantCallers(t, r.Changed(probe.Change{Key: "k", IdempotencyKeys: []string{"b", "c"}}), 1)
}

// Each call waits until the field that is its argument is set. No woken client ever comes back.
func TestNoWakeUpIsLostAndNoMemoryIsKept(t *testing.T) {
	for seed := range uint64(200) {
		random, set, held := rand.New(rand.NewPCG(seed, 0)), map[[2]string]bool{}, map[uint64]*Watch[uint64]{}
		r := newRig(func(p *probe.Probe) {
			switch {
			case !set[[2]string{p.Key, p.Argument}]:
				p.Verdict, p.Read = probe.Waits, []probe.Span{{First: p.Argument, Last: p.Argument}}[:random.IntN(2)]
			case p.Command:
				p.Verdict = probe.Takes
			}
		})
		left := func(watches []*Watch[uint64]) {
			for _, w := range watches {
				if held[w.Caller] == nil {
					t.Fatalf("seed %d: watch %d left twice", seed, w.Caller)
				}
				delete(held, w.Caller)
			}
		}
		for range 300 {
			key, field := fmt.Sprint(random.IntN(2)), fmt.Sprint("f", random.IntN(12))
			switch roll := random.IntN(10); {
			case roll < 5:
				due := hourOn
				if set[[2]string{key, field}] || roll == 0 {
					due = 0
				}
				w := r.add(probe.Call{Key: key, Operation: "op", Argument: field, Command: random.IntN(3) > 0}, hourOn, due)
				held[w.Caller] = w
			case roll < 7:
				set[[2]string{key, field}] = roll == 5
				left(r.Changed(probe.Change{Key: key, Writes: 1, Fields: []string{field}}))
			case roll < 8:
				left(r.Cancel(ID{key, random.Uint64N(r.added + 1)}))
			default:
				left(r.settle())
			}
		}
		for range 10 {
			left(r.pass(patience))
		}
		for _, w := range held {
			if set[[2]string{w.Key, w.Argument}] {
				t.Fatalf("seed %d: %+v was left waiting", seed, w.Call)
			}
		}
		left(r.Clear())
		if bytes := r.TakeGrowth(); len(held) > 0 || bytes != 0 {
			t.Fatalf("seed %d: an empty table keeps %d watches and %d bytes", seed, len(held), bytes)
		}
	}
}
