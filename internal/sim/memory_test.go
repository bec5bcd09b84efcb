package sim

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// The fat commands store fatBytes, return fatBytes, and set a timer.
	opStore, opFetch, opRemind = "store", "fetch", "remind"
	fatBytes                   = 16 << 10
	fatShards                  = 24
	// fatBudget is each of a node's budgets. All together they allow it to grow by less than maxGrowth, which in turn
	// is far less than any of the loads.
	fatBudget = 2 * fatBytes
	maxGrowth = 20 * fatBytes
)

func tightBudgets(t *host.Tuning) {
	t.DeltaBytes, t.DirtyBytes, t.NodeBacklogBytes, t.NodeCacheBytes = fatBudget, fatBudget, fatBudget, fatBudget
	t.RecordBytes, t.TimerBytes = fatBudget, fatBudget
	t.EntryBytes, t.ApplyBytes, t.AppendBytes = fatBytes, fatBytes, fatBytes
}

// scale weighs what a node's host can reach, without believing any of its counts. It goes only into this module's types,
// and not into storage, which a simulated node keeps in memory.
type scale struct {
	seen  map[uintptr]bool
	bytes int
}

func weigh(n *node) int {
	s := scale{seen: map[uintptr]bool{}}
	s.walk(reflect.ValueOf(n.life.host))
	return s.bytes
}

func (s *scale) first(v reflect.Value) bool {
	first := !v.IsNil() && !s.seen[v.Pointer()]
	s.seen[v.Pointer()] = true
	return first
}

func (s *scale) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		path := v.Type().Elem().PkgPath()
		ours := strings.Contains(path, "/shardd/") && !strings.Contains(path, "/storage/") || strings.HasSuffix(path, "/btree")
		if ours && s.first(v) {
			s.bytes += int(v.Type().Elem().Size())
			s.walk(v.Elem())
		}
	case reflect.Interface:
		s.walk(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			s.walk(v.Field(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			s.bytes += int(key.Type().Size() + value.Type().Size())
			s.walk(value)
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Len() > 0 && s.first(v) {
			s.bytes += v.Len() * int(v.Type().Elem().Size())
		}
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			s.walk(v.Index(i))
		}
	default:
	}
}

// feast is a story of fat commands, on many shards that the first node leads.
type feast struct {
	*story
	groups []base.GroupID
	// idle is what each node weighed before the load, and maxGrowth how much more it may weigh.
	idle      []int
	maxGrowth int
	// guests counts the clients that there have been.
	guests uint64
}

func tellFeast(t *testing.T, shards int, tune func(*host.Tuning), play func(*feast)) {
	t.Helper()
	tell(t, 3, func(t *host.Tuning) {
		tightBudgets(t)
		if tune != nil {
			tune(t)
		}
	}, func(s *story) {
		addFatCommands(s.machines[machineName])
		s.restart(s.nodes...)
		var boundaries []string
		for i := 1; i < shards; i++ {
			boundaries = append(boundaries, fatKey(i, 0))
		}
		f := &feast{story: s, maxGrowth: maxGrowth, groups: s.createSpace(3, boundaries...)}
		for _, group := range f.groups {
			s.lead(group, s.nodes[0])
		}
		for _, n := range s.nodes {
			f.idle = append(f.idle, weigh(n))
		}
		play(f)
	})
}

func addFatCommands(m *definition.Machine) {
	add := func(name string, run func(definition.Store) []byte) {
		m.Add(&definition.Operation{Name: name, Run: func(store definition.Store, _ []byte) wire.Result {
			return wire.Result{Value: run(store)}
		}})
	}
	add(opStore, func(store definition.Store) []byte {
		store.Set("fat", make([]byte, fatBytes))
		return nil
	})
	// Each result tells how many runs there have been on its key.
	add(opFetch, func(store definition.Store) []byte {
		runs, _ := store.Get("runs")
		store.Set("runs", append(slices.Clone(runs), 0))
		return append(make([]byte, fatBytes), byte(len(runs)+1))
	})
	add(opRemind, func(store definition.Store) []byte {
		store.SetTimer(opRemind, store.Now().Add(time.Hour))
		return nil
	})
	m.AddTimer(&definition.Operation{Name: opRemind, Run: func(definition.Store, []byte) wire.Result { return wire.Result{} }})
}

func fatKey(shard, n int) string { return fmt.Sprintf("f%02d/%d", shard, n) }

// guest returns the one command of a new client.
func (f *feast) guest(op, key string) []byte {
	f.guests++
	var client base.ClientID
	binary.BigEndian.PutUint64(client[:], f.guests)
	return wire.AppendCall(wire.BeginSection(nil, client, 1), 1, epoch.Add(f.now), op, key, nil)
}

func (f *feast) send(shard int, section []byte) *slip {
	group := f.groups[shard]
	f.until("have a leader", func() bool { return f.leader(group) != nil })
	return f.submit(f.leader(group), group, &sharddpb.Parcel{Commands: section})
}

// serve has that many new clients send op to each shard at once. It weighs the nodes until all have been answered.
func (f *feast) serve(op string, clients int) {
	var slips []*slip
	for range clients {
		for shard := range f.groups {
			slips = append(slips, f.send(shard, f.guest(op, fatKey(shard, int(f.guests)))))
		}
	}
	for slices.ContainsFunc(slips, func(s *slip) bool { return s.receipt == nil }) {
		f.pass(f.tuning.Tick / 4)
		f.expectLight()
	}
}

func (f *feast) expectLight() {
	for i, n := range f.nodes {
		if n.life != nil {
			growth := weigh(n) - f.idle[i]
			f.expect(growth < f.maxGrowth, "%s has grown by %d bytes, and its budgets are %v", n.name, growth, n.life.host.Census().Budgets)
		}
	}
}

func (f *feast) used(n *node, budget string) int {
	budgets := n.life.host.Census().Budgets
	return budgets[slices.IndexFunc(budgets, func(b base.Budget) bool { return b.Name == budget })].Used
}

func TestMemoryHoldsUnderLargeEffects(t *testing.T) {
	tellFeast(t, fatShards, nil, func(f *feast) {
		f.serve(opStore, 1)
		// Then one follower's checkpoints stop, while the other two commit.
		f.nodes[2].delays = func(j job.Job) bool { return j.Pool() == job.State }
		f.serve(opStore, 2)
		f.passTimeouts(1)
		f.expectLight()
		f.arose(event.ApplyPaused)
	})
}

func TestMemoryHoldsForAFollowerThatAcknowledgesNothing(t *testing.T) {
	tellFeast(t, fatShards, func(t *host.Tuning) { t.InflightBytes = 1 }, func(f *feast) {
		f.hold(func(p packet) bool { return p.from == f.nodes[2] && p.Kind == raft.MsgAppendReply })
		f.serve(opStore, 3)
	})
}

func TestMemoryHoldsTheResultsOfClientsThatVanish(t *testing.T) {
	tellFeast(t, 4, nil, func(f *feast) {
		first := f.guest(opFetch, fatKey(0, 0))
		f.resultOf(f.send(0, first))
		f.serve(opFetch, 16)
		f.passTimeouts(3)
		f.expectLight()
		f.restart(f.nodes...)
		f.succeeds(f.split(f.groups[0], "a"))
		f.succeeds(f.merge(f.groups[0]))
		f.expectLight()
		again := f.resultOf(f.send(0, first)).Value
		f.expect(len(again) == fatBytes+1 && again[fatBytes] == 1, "the retry did not get the first result")
	})
}

func TestMemoryHoldsTheRecordsAndTimersOfVeryManyClients(t *testing.T) {
	const budget = 32 << 10
	tellFeast(t, 2, func(t *host.Tuning) { t.DirtyBytes, t.RecordBytes, t.TimerBytes = budget, budget, budget }, func(f *feast) {
		f.maxGrowth = 12 * budget
		for range 30 {
			f.serve(opRemind, 100)
		}
		f.arose(event.RecordsShed)
		f.arose(event.TimersShed)
		f.restart(f.nodes...)
		f.serve(opRemind, 1)
	})
}

func TestMemoryHoldsWhatARestartReplays(t *testing.T) {
	tellFeast(t, 4, func(t *host.Tuning) { t.DirtyBytes, t.ReplayBytes, t.NoSleep = 1<<30, 4*fatBudget, true }, func(f *feast) {
		// One key is written again and again, so the log grows and what is dirty does not.
		for range 2 * maxGrowth / fatBytes {
			f.resultOf(f.send(0, f.guest(opStore, fatKey(0, 0))))
		}
		f.nodes[1].kill()
		f.nodes[1].start()
		f.expectLight()
	})
}

func TestMemoryOfRepliesIsFreedByARelease(t *testing.T) {
	tellFeast(t, 1, func(t *host.Tuning) { t.DirtyBytes, t.NoSleep = 1<<30, true }, func(f *feast) {
		f.add(low) // A shard's first key is checkpointed at once.
		f.passTimeouts(1)
		command := f.guest(opFetch, fatKey(0, 0))
		f.resultOf(f.send(0, command))
		holds := func(n *node) bool { return f.used(n, "dirty") > fatBytes }
		f.until("keep the result on every replica", func() bool { return holds(f.nodes[0]) && holds(f.nodes[1]) && holds(f.nodes[2]) })
		f.receipt(f.send(0, wire.BeginSection(nil, wire.ReadSection(command).Client, 2)))
		f.passTimeouts(1)
		f.expect(!slices.ContainsFunc(f.nodes, holds), "a replica still holds the result")
		f.expect(f.resultOf(f.send(0, command)).Status == wire.Forgotten, "a late copy of the command was not turned away")
	})
}
