package apply

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// saver takes a shard through its checkpoints, one stage at a time.
type saver struct {
	saving  *Checkpoint
	written bool
}

func (s *saver) step(r *rig) {
	switch {
	case s.saving == nil:
		s.saving, s.written = r.Checkpoint(), false
	case !s.written:
		r.write(s.saving)
		s.written = true
	default:
		r.Saved()
		s.saving = nil
	}
}

func (r *rig) save() {
	r.write(r.Checkpoint())
	r.Saved()
}

func row(i int) string { return fmt.Sprintf("%07d", i) }

// runOfActions fills or empties long runs of rows, which is what makes gaps, and reads and writes single rows in them.
func runOfActions(random *rand.Rand, rows int) (actions []action) {
	name := func() string { return []string{"", row(random.IntN(rows))}[min(random.IntN(6), 1)] }
	for range 1 + random.IntN(6) {
		switch do := []string{"set", "set", "delete", "range", "range", "range", "drain", "fill"}[random.IntN(8)]; {
		case random.IntN(100) == 0:
			actions = append(actions, action{Do: "clear"})
		case do == "fill":
			for i, count := random.IntN(rows), random.IntN(rows/2); count > 0; i, count = i+1, count-1 {
				actions = append(actions, action{Do: "set", Name: row(i), Value: strconv.Itoa(count)})
			}
		default:
			actions = append(actions, action{Do: do, Name: name(), To: name(), Value: "v", Descending: random.IntN(2) == 0})
		}
	}
	return actions
}

// Gaps must hide no row, whichever level has found them, and whether the writes above them last or not.
func TestGapsHideNoRow(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 2)), newRig(t, false)
			// states has what is applied, and then what each pending delta leaves.
			states, deltas, hadGaps := []map[string]string{{}}, []raft.Entry{}, false
			var checkpoints saver
			for range 200 {
				actions, next := runOfActions(random, 160), model{fields: maps.Clone(states[len(states)-1])}
				want, _ := next.run(actions)
				if random.IntN(6) == 0 {
					actions, next.fields = append(actions, action{Do: "fail"}), states[len(states)-1]
				}
				entry, done := r.evaluate(sections(r.section("do", r.seq, r.command("k", actions...))))
				if got := r.results(done.Answers[0].Results)[0]; got.Status == wire.OK && string(got.Value) != string(want) {
					t.Fatalf("%+v:\n got %s\nwant %s", actions, got.Value, want)
				}
				states, deltas = append(states, next.fields), append(deltas, entry)
				for len(deltas) > 0 && random.IntN(2) == 0 {
					r.apply(deltas[0])
					states, deltas = states[1:], deltas[1:]
				}
				if random.IntN(10) == 0 {
					r.DropPending()
					states, deltas = states[:1], nil
				}
				if random.IntN(3) == 0 {
					checkpoints.step(r)
				}
				read := []action{{Do: "range", Descending: random.IntN(2) == 0}}
				if want, _ := (model{fields: states[0]}).run(read); string(r.ask("k", read...).Value) != string(want) {
					t.Fatalf("a query read\n%s, want\n%s", r.ask("k", read...).Value, want)
				}
				hadGaps = hadGaps || r.dirty.GapBytes() > 0
			}
			if !hadGaps {
				t.Error("no walk found a gap")
			}
		})
	}
}

// writeKeys does one thing to each of these keys.
func (r *rig) writeKeys(do string, keys ...string) {
	for part := range slices.Chunk(keys, 1000) {
		commands := make([]command, len(part))
		for i, key := range part {
			commands[i] = r.command(key, action{Do: do})
		}
		r.send(commands[0].seq, commands...)
	}
}

// inOrder returns count keys in the order of their positions.
func (r *rig) inOrder(count int) []string {
	positions := make([]base.Position, count)
	for i := range positions {
		positions[i] = r.meta.Space.Position("long-prefix-" + row(i))
	}
	slices.Sort(positions)
	keys := make([]string, count)
	for i, position := range positions {
		keys[i] = r.meta.Space.Key(position)
	}
	return keys
}

func TestGapsAndOrdersHideNoKey(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 3)), newRig(t, seed%2 == 0)
			keys, exists, hadGaps := r.inOrder(400), map[string]bool{}, false
			var checkpoints saver
			for range 120 {
				from, do := random.IntN(len(keys)), []string{"set", "clear"}[random.IntN(2)]
				run := keys[from:min(len(keys), from+[]int{1, 200}[random.IntN(2)])]
				r.writeKeys(do, run...)
				for _, key := range run {
					exists[key] = do == "set"
				}
				if random.IntN(3) == 0 {
					checkpoints.step(r)
				}
				if random.IntN(3) == 0 {
					continue
				}
				from = random.IntN(len(keys))
				want := slices.DeleteFunc(slices.Clone(keys[from:]), func(key string) bool { return !exists[key] })
				scan := &sharddpb.Scan{From: []byte(r.meta.Space.Position(keys[from])), Limit: 50}
				if got := r.scan(scan); !slices.Equal(got, want) {
					t.Fatalf("a scan found\n%q, want\n%q", got, want)
				}
				hadGaps = hadGaps || r.dirty.GapBytes() > 0
			}
			if !hadGaps {
				t.Error("no scan found a gap")
			}
		})
	}
}

func TestMergeForgetsGapsInWhatTheOtherShardHeld(t *testing.T) {
	r := newRig(t, false)
	keys := r.inOrder(100)
	r.writeKeys("set", keys...)
	r.writeKeys("clear", keys...)
	if found := r.scan(&sharddpb.Scan{}); len(found) > 0 || r.dirty.GapBytes() == 0 {
		t.Fatalf("a scan found %q, and gaps of %d bytes", found, r.dirty.GapBytes())
	}
	left := r.Shard
	right := left.split(raft.Entry{}, &pb.Split{Epoch: uint64(r.meta.Epoch), At: []byte(keys[50]), Right: 3})
	r.save()
	r.Shard = right
	r.writeKeys("set", keys[70])
	r.save()
	r.Shard = left
	left.absorb(right)
	if found := r.scan(&sharddpb.Scan{}); !slices.Equal(found, keys[70:71]) {
		t.Errorf("a scan found %q", found)
	}
}

// costRig is newRig, except that a benchmark gets a state DB with a node's own sizes.
func costRig(t testing.TB, hashed bool) *rig {
	r := newRig(t, hashed)
	if _, timed := t.(*testing.B); timed {
		d, err := disk.Open(disk.Options{FS: vfs.NewMem(), Dir: "d", Name: "n1", NewID: 1})
		must(t, err)
		t.Cleanup(func() { must(t, d.Close()) })
		r.db = d.State
	}
	return r
}

// table drives one key's table with handlers that cost next to nothing themselves.
type table struct {
	*rig
	// A pop takes the first row from from on or, if descending, the last one before it.
	from       string
	descending bool
	// Each entry has batch calls, and a checkpoint follows every saveEvery calls, unless that is zero.
	batch, saveEvery int
	calls            int
}

func newTable(t testing.TB, from string, descending bool, batch, saveEvery int) *table {
	tb := &table{rig: costRig(t, false), from: from, descending: descending, batch: batch, saveEvery: saveEvery}
	pop := func(store definition.Store, from, to string) (popped string) {
		for name := range store.Range(from, to, tb.descending) {
			store.Delete(name)
			return name
		}
		return ""
	}
	add := func(name string, run func(store definition.Store, row string) bool) {
		tb.machine.Add(&definition.Operation{Name: name, Run: func(store definition.Store, row []byte) wire.Result {
			if !run(store, string(row)) {
				return wire.Failure("", "no row")
			}
			return wire.Result{}
		}})
	}
	add("push", func(store definition.Store, row string) bool {
		store.Set("a"+row, []byte(row))
		return true
	})
	add("pop", func(store definition.Store, _ string) bool {
		if tb.descending {
			return pop(store, "a", "a"+tb.from+"~") != ""
		}
		return pop(store, "a"+tb.from, "b") != ""
	})
	// cycle is a job's life in a queue that keeps two tables: it is pushed, moved to the back, and acknowledged.
	add("cycle", func(store definition.Store, row string) bool {
		store.Set("a"+row, nil)
		store.Set("b"+row, nil)
		first := pop(store, "a", "b")
		store.Set("az"+first, nil)
		store.Delete("az" + first)
		store.Delete("b" + first[1:])
		return true
	})
	return tb
}

// call runs an operation with each row from first up to, but not including, end.
func (tb *table) call(op string, first, end int) {
	for i := first; i < end; {
		section := wire.BeginSection(nil, tb.client, tb.seq+1)
		for last := min(end, i+tb.batch); i < last; i++ {
			tb.seq++
			section = wire.AppendCall(section, tb.seq, tb.now, op, "k", []byte(row(i)))
			tb.calls++
		}
		entry, done := tb.evaluate(sections(section))
		tb.apply(entry)
		for _, result := range tb.results(done.Answers[0].Results) {
			tb.want(result, wire.OK, "")
		}
		if tb.saveEvery > 0 && tb.calls >= tb.saveEvery {
			tb.save()
			tb.calls = 0
		}
	}
}

// tableLoads each prepare a table for a size, and return what then handles that many rows.
func tableLoads() map[string]func(t testing.TB, rows int) (*table, func()) {
	type load = func(t testing.TB, rows int) (*table, func())
	drain := func(from func(rows int) string, descending bool, batch, saveEvery int) load {
		return func(t testing.TB, rows int) (*table, func()) {
			tb := newTable(t, from(rows), descending, batch, saveEvery)
			tb.call("push", 0, 2*rows)
			return tb, func() { tb.call("pop", 0, rows) }
		}
	}
	end, middle := func(int) string { return "" }, row
	return map[string]load{
		"head/in-one-delta":   drain(end, false, 1<<30, 0),
		"head/in-the-layer":   drain(end, false, 10, 0),
		"head/stored":         drain(end, false, 10, 200),
		"tail/in-one-delta":   drain(end, true, 1<<30, 0),
		"tail/stored":         drain(end, true, 10, 200),
		"middle/stored":       drain(middle, false, 10, 200),
		"middle/stored/down":  drain(middle, true, 10, 200),
		"queue/never-empties": steadyQueue,
		"stack/above-deleted": stackAboveDeletedRows,
	}
}

func steadyQueue(t testing.TB, rows int) (*table, func()) {
	tb := newTable(t, "", false, 10, 200)
	tb.call("push", 0, 50)
	return tb, func() { tb.call("cycle", 50, 50+rows) }
}

// In this load the rows that exist are all in the layer, and the state DB has only deleted ones beyond them.
func stackAboveDeletedRows(t testing.TB, rows int) (*table, func()) {
	tb := newTable(t, "", false, 100, 200)
	tb.call("push", 0, 1)
	tb.call("push", rows, 2*rows)
	tb.from = row(1)
	tb.call("pop", 0, rows)
	tb.save()
	tb.restart()
	tb.saveEvery, tb.batch = 0, 1
	return tb, func() {
		for i := 1; i < rows; i++ {
			tb.call("push", i, i+1)
			tb.call("pop", 0, 1)
		}
	}
}

func TestRowCostsTheSameStepsAtAnySize(t *testing.T) {
	const rows, maxStepsARow = 2000, 100
	for name, load := range tableLoads() {
		t.Run(name, func(t *testing.T) {
			tb, run := load(t, rows)
			before := tb.dirty.Steps()
			run()
			if steps := (tb.dirty.Steps() - before) / rows; steps > maxStepsARow || steps == 0 {
				t.Errorf("each of %d rows took %d steps", rows, steps)
			}
		})
	}
}

func BenchmarkTableRow(b *testing.B) {
	loads := tableLoads()
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		for _, rows := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", name, rows), func(b *testing.B) {
				steps := 0
				for b.Loop() {
					b.StopTimer()
					tb, run := loads[name](b, rows)
					before := tb.dirty.Steps()
					b.StartTimer()
					run()
					steps = tb.dirty.Steps() - before
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
				b.ReportMetric(float64(steps)/float64(rows), "steps/row")
			})
		}
	}
}

// page scans ten keys from one on, and returns the steps that it took.
func (r *rig) page(from string) (steps int) {
	before := r.dirty.Steps()
	page, err := r.Scan(r.db, &sharddpb.Scan{From: []byte(r.meta.Space.Position(from)), Limit: 10}, 0)
	must(r.t, err)
	if len(page.GetKeys()) != 10 {
		r.t.Fatalf("a page has %d keys", len(page.GetKeys()))
	}
	return r.dirty.Steps() - before
}

func TestPageCostsWhatItReturns(t *testing.T) {
	const count, maxSteps = 4000, 200
	for _, hashed := range []bool{false, true} {
		r := newRig(t, hashed)
		keys := r.inOrder(3 * count)
		cheap := func(when, from string) {
			t.Helper()
			if steps := r.page(from); steps > maxSteps {
				t.Errorf("hashed=%v: a page took %d steps %s", hashed, steps, when)
			}
		}
		r.writeKeys("set", keys[:count]...)
		if steps := r.page(keys[0]); steps > 8*count {
			t.Errorf("hashed=%v: the first page took %d steps for %d keys in the layer", hashed, steps, count)
		}
		cheap("the second time", keys[0])
		r.save()
		cheap("with all keys stored", keys[count/2])
		r.save()
		r.writeKeys("set", keys[count:]...)
		cheap("after a checkpoint and many writes", keys[2*count])

		r.writeKeys("clear", keys[:count]...)
		r.page(keys[0])
		for i := count; i < 2*count; i += 10 {
			r.writeKeys("clear", keys[i:i+10]...)
			if i%500 == 0 {
				r.save()
			}
			cheap("after many deleted keys", keys[0])
		}
	}
}

func BenchmarkPage(b *testing.B) {
	for _, hashed := range []bool{false, true} {
		for _, count := range []int{1000, 100_000} {
			prepared := func(b *testing.B) (*rig, []string) {
				r := costRig(b, hashed)
				keys := r.inOrder(count)
				r.writeKeys("set", keys...)
				return r, keys
			}
			name := fmt.Sprintf("hashed=%v/%d/", hashed, count)
			b.Run(name+"first-ever", func(b *testing.B) {
				r, keys := prepared(b)
				unscanned := r.dirty
				for b.Loop() {
					r.dirty = unscanned
					r.page(keys[count/2])
				}
			})
			for _, state := range []string{"dirty", "stored", "after-deleted"} {
				b.Run(name+state, func(b *testing.B) {
					r, keys := prepared(b)
					if state != "dirty" {
						r.save()
					}
					if state == "after-deleted" {
						r.writeKeys("clear", keys[:count-20]...)
						r.save()
					}
					r.page(keys[0])
					for b.Loop() {
						r.page(keys[0])
					}
				})
			}
		}
	}
}
