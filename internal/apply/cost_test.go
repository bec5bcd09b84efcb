package apply

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

const commandsAnEntry = 100

// overwriter returns a function that makes the next entry of a round over some keys. Its handler
// allocates nothing, so all that is counted is the engine's.
func (r *rig) overwriter(keys int) func() []raft.Entry {
	value := make([]byte, 128)
	r.machine.Add(&definition.Operation{Name: "put", Run: func(store definition.Store, _ []byte) wire.Result {
		store.Set("v", value)
		return wire.Result{}
	}})
	return func() []raft.Entry {
		section := wire.BeginSection(nil, r.client, r.seq+1)
		for range commandsAnEntry {
			r.seq++
			section = wire.AppendCall(section, r.seq, r.now, "put", fmt.Sprint("key-", int(r.seq)%keys), value)
		}
		return []raft.Entry{r.entry(raft.EntryCommands, section)}
	}
}

func TestEngineAllocatesForAnEntryAndNotForEachCommand(t *testing.T) {
	r := newRig(t, true)
	next := r.overwriter(commandsAnEntry)
	const runs = 20
	var entries []raft.Entry
	for i := range runs + 1 {
		entries = append(entries, next()...)
		entries[i].Index = entries[0].Index + base.Index(i)
	}
	allocs := testing.AllocsPerRun(runs, func() {
		_, err := r.Apply(r.db, entries[:1], 0)
		must(t, err)
		entries = entries[1:]
	})
	if allocs > commandsAnEntry/10 {
		t.Errorf("an entry of %d commands makes %v allocations", commandsAnEntry, allocs)
	}
}

func BenchmarkApplyEntry(b *testing.B) {
	r := newRig(b, true)
	next := r.overwriter(100_000)
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		entry := next()
		b.StartTimer()
		_, err := r.Apply(r.db, entry, 1)
		must(b, err)
	}
}
