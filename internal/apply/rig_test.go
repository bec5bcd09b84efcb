package apply

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

const (
	start     base.Time = 1_000_000_000
	replyLife           = time.Minute
)

// action is one thing that the test machine's handler does. A call's argument is a list of them,
// and its result is what they read.
type action struct {
	Do, Name, To, Value string
	Descending          bool
	Bytes               int
	After               time.Duration
}

func perform(store definition.Store, argument []byte) wire.Result {
	var actions []action
	if err := json.Unmarshal(argument, &actions); err != nil {
		return wire.Result{Status: wire.Invalid}
	}
	var out []byte
	for _, a := range actions {
		switch a.Do {
		case "set":
			store.Set(a.Name, []byte(a.Value+strings.Repeat("x", a.Bytes)))
		case "delete":
			store.Delete(a.Name)
		case "clear":
			store.DeleteKey()
		case "get":
			value, found := store.Get(a.Name)
			out = fmt.Appendf(out, "%q,%v ", value, found)
		case "revision":
			out = fmt.Appendf(out, "@%d ", store.Revision())
		case "range", "drain":
			for name, value := range store.Range(a.Name, a.To, a.Descending) {
				if out = fmt.Appendf(out, "%q=%q ", name, value); a.Do == "drain" {
					store.Delete(name)
				}
			}
		case "timer":
			store.SetTimer(a.Name, store.Now().Add(a.After))
		case "cancel":
			store.CancelTimer(a.Name)
		case "send":
			m := definition.Message{Machine: "m", Key: a.To, Operation: "do", Argument: []byte(a.Value + strings.Repeat(" ", a.Bytes)), OnError: a.Name}
			if a.After != 0 {
				m.Due = store.Now().Add(a.After)
			}
			store.Send(m)
		case "append":
			value, _ := store.Get(a.Name)
			store.Set(a.Name, append(slices.Clone(value), a.Value...))
		case "wait":
			return wire.Wait(store.Now().Add(a.After))
		case "return":
			out = make([]byte, a.Bytes)
		case "fail":
			return wire.Failure("", "failed"+strings.Repeat("!", a.Bytes))
		case "panic":
			panic(errors.New("boom"))
		case "overrun and recover":
			func() {
				defer func() { _ = recover() }()
				store.Set("big", make([]byte, base.MaxWriteBytes+1))
			}()
		}
	}
	return wire.Result{Value: out}
}

// tick counts its runs in the field "ticks", and sets itself again at once if the field "again" is set.
func tick(store definition.Store, _ []byte) wire.Result {
	ticks, _ := store.Get("ticks")
	store.Set("ticks", append(slices.Clone(ticks), '|'))
	if _, again := store.Get("again"); again {
		store.SetTimer("tick", store.Now())
	}
	if _, fails := store.Get("fails"); fails {
		return wire.Failure("", "failed")
	}
	return wire.Result{}
}

// rig is a shard on a state DB in memory, and a client of it.
type rig struct {
	*Shard
	t      testing.TB
	db     *statedb.DB
	now    base.Time
	client base.ClientID
	seq    base.Seq
	// once is the idempotency key of the commands that are sent.
	once string
	// everywhere has commands logged as they are, even where a leader would log their delta.
	everywhere bool
	scratch    *Scratch
	room       Room
}

func newRig(t testing.TB, hashed bool) *rig {
	d, err := disk.Open(disk.Options{FS: vfs.NewMem(), Dir: "d", Name: "n1", NewID: 1, Small: true})
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	machine := definition.NewMachine("m")
	machine.Add(&definition.Operation{Name: "do", Run: perform, JSONArgument: true})
	machine.Add(&definition.Operation{Name: "ask", Query: true, Run: perform})
	machine.AddTimer(&definition.Operation{Name: "tick", Run: tick})
	descriptor := base.Descriptor{Group: 2, Epoch: 1, Space: base.Space{ID: 2, Machine: "m", Hashed: hashed}}
	meta := FirstMeta(descriptor, start)
	meta.Format = base.NewestClusterVersion
	return &rig{Shard: New(meta, machine), t: t, db: d.State, now: start, client: base.ClientID{1}, scratch: new(Scratch)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command is a call as its client would repeat it.
type command struct {
	seq   base.Seq
	birth base.Time
	key   string
	acts  []action
}

func (r *rig) command(key string, acts ...action) command {
	r.seq++
	return command{r.seq, r.now, key, acts}
}

func (r *rig) section(op string, lowWater base.Seq, commands ...command) []byte {
	packed := wire.BeginSection(nil, r.client, lowWater)
	for _, c := range commands {
		argument, err := json.Marshal(c.acts)
		must(r.t, err)
		packed = wire.AppendIdempotentCall(packed, c.seq, c.birth, op, c.key, argument, r.once)
	}
	return packed
}

func (r *rig) head() wire.Head {
	return wire.Head{Format: r.meta.Format, Stamp: r.now, Horizon: r.now.Add(-replyLife)}
}

// evaluate makes the delta that follows the last one, without applying it.
func (r *rig) evaluate(work Work) (raft.Entry, Evaluated) {
	work.Entry = raft.EntryID{Index: r.meta.Applied.Index + 1, Term: 2}
	if r.pending != nil {
		work.Entry.Index = r.pending.meta.Applied.Index + 1
	}
	work.Head, work.MaxBytes = cmp.Or(work.Head, r.head()), cmp.Or(work.MaxBytes, math.MaxInt)
	work.Scratch, work.Room = r.scratch, r.room
	done, err := r.Evaluate(r.db, &work)
	must(r.t, err)
	return raft.Entry{EntryID: work.Entry, Kind: raft.EntryCommands, Data: done.Delta}, done
}

func (r *rig) apply(entries ...raft.Entry) Outcome {
	outcome, err := r.Apply(r.db, entries, 1)
	must(r.t, err)
	if outcome.Parked != "" {
		r.t.Fatal(outcome.Parked)
	}
	return outcome
}

func sections(packed ...[]byte) Work { return Work{Commands: wire.Commands{Sections: packed}} }

func (r *rig) entry(kind raft.EntryKind, sections ...[]byte) raft.Entry {
	commands := wire.Commands{Head: r.head(), Sections: sections}
	return raft.Entry{EntryID: raft.EntryID{Index: r.meta.Applied.Index + 1, Term: 2}, Kind: kind, Data: commands.Encode()}
}

// send applies one entry with these commands.
func (r *rig) send(lowWater base.Seq, commands ...command) []wire.Result {
	section := r.section("do", lowWater, commands...)
	if r.everywhere || !r.meta.RunsOnce() {
		return r.results(r.apply(r.entry(raft.EntryCommands, section)).Answers[0].Sections[0].Results)
	}
	entry, done := r.evaluate(sections(section))
	r.apply(entry)
	return r.results(done.Answers[0].Results)
}

func (r *rig) do(key string, acts ...action) wire.Result {
	c := r.command(key, acts...)
	return r.send(c.seq, c)[0]
}

func (r *rig) ask(key string, acts ...action) wire.Result {
	answer, err := r.Query(r.db, r.section("ask", 0, command{key: key, acts: acts}), 0)
	must(r.t, err)
	return r.results(answer.Results)[0]
}

func (r *rig) results(packed []byte) (results []wire.Result) {
	for len(packed) > 0 {
		result, rest, err := wire.NextResult(packed)
		must(r.t, err)
		results, packed = append(results, result), rest
	}
	return results
}

func (r *rig) write(checkpoints ...*Checkpoint) {
	batch := r.db.NewBatch()
	for _, c := range checkpoints {
		c.WriteTo(batch)
	}
	must(r.t, batch.Commit())
}

// restart checkpoints the shard, and loads it again from the state DB.
func (r *rig) restart() {
	r.write(r.Checkpoint())
	records, err := r.db.Records(r.meta.Group)
	must(r.t, err)
	r.Shard = New(MetaOf(r.meta.Proto()), r.machine)
	must(r.t, r.Load(records))
}

func (r *rig) want(got wire.Result, status wire.Status, text string) {
	r.t.Helper()
	if got.Status != status || !strings.Contains(string(got.Value), text) {
		r.t.Fatalf("got status %d with %.200q, want status %d with %q", got.Status, got.Value, status, text)
	}
}
