package apply

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	modelKeep = time.Minute
	modelKeys = "abcdefgh"
)

// feedModel is the shards of one space, all that has been written there, and one reader.
type feedModel struct {
	t      *testing.T
	rand   *rand.Rand
	shards []*rig
	serial uint64
	// written has the revisions of each key's writes, and state its fields.
	written map[string][]base.Revision
	state   map[string]map[string]string
	// lossy is set once a change that the reader has yet to get may be gone.
	lossy bool

	progress []wire.Progress
	// next is the write that is due for each key that the reader has, and copied is what it has.
	next   map[string]int
	copied map[string]map[string]string
}

func TestAFeedFollowsItsModel(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &feedModel{
				t: t, rand: rand.New(rand.NewPCG(seed, 0)), shards: []*rig{newRig(t, false)},
				written: map[string][]base.Revision{}, state: map[string]map[string]string{},
			}
			m.keep(true)
			m.subscribe()
			for range 400 {
				m.step(seed%3 == 0)
			}
			m.keep(true)
			for pages := 0; m.readAll(); pages++ {
				if pages > 1000 {
					t.Fatalf("the reader does not get to the end: %v", m.progress)
				}
			}
			if !maps.EqualFunc(m.copied, m.state, maps.Equal) {
				t.Errorf("the reader has %v, and the space %v", m.copied, m.state)
			}
		})
	}
}

// One change is made each second, and the state DB must hold just those of about the last minute.
func TestChangesAreDeletedOnTimeAfterTheSettingIsLowered(t *testing.T) {
	m := &feedModel{t: t, shards: []*rig{newRig(t, false)}}
	r := m.shards[0]
	m.set(base.MaxKeepChanges, m.shards)
	var made []base.Time
	buckets := map[base.Time]bool{}
	for second := range 150 {
		switch second {
		case 30, 60:
			m.set(modelKeep, m.shards)
		case 50:
			m.set(base.MaxKeepChanges, m.shards)
		}
		r.now = r.now.Add(time.Second)
		r.do("a", action{Do: "set", Name: "n", Value: fmt.Sprint(second)})
		made = append(made, r.meta.Time)
		r.restart()
		for _, bucket := range statedb.BucketsOf(&pb.ShardState{Changes: r.meta.Changes.Proto()}) {
			buckets[bucket] = true
		}
		stored := 0
		for bucket := range buckets {
			window := statedb.ChangeWindow{Bucket: bucket, Through: r.meta.Revision}
			must(t, r.db.Changes(r.meta.Space.ID, window, func(statedb.Change) bool { stored++; return true }))
		}
		age := r.meta.Time.Sub(made[len(made)-stored])
		if stored < min(len(made), int(modelKeep.Seconds())) {
			t.Fatalf("after %d s only %d changes are stored", second, stored)
		}
		// What was made under the long setting shares a bucket, and so goes with the last of it.
		if second >= 130 && age > modelKeep+modelKeep/6 {
			t.Fatalf("after %d s a change is stored that is %v old", second, age)
		}
	}
}

func TestAMergeKeepsShortenedBucketsApart(t *testing.T) {
	m := &feedModel{t: t, rand: rand.New(rand.NewPCG(1, 0)), shards: []*rig{newRig(t, false)}}
	for len(m.shards) < 2 {
		m.split(0)
	}
	set := action{Do: "set", Name: "n", Value: "1"}
	m.set(base.MaxKeepChanges, m.shards)
	m.shards[0].do("a", set)
	m.set(modelKeep, m.shards[1:])
	m.merge(0)
	r := m.shards[0]
	r.now = r.now.Add(modelKeep / 2)
	r.do("a", set)
	window := statedb.ChangeWindow{Bucket: base.Time(r.meta.Changes.Proto().GetOpen().GetBucket()), Through: r.meta.Revision}
	// The first change expires, and then the second.
	for _, want := range []int{1, 0} {
		r.now = r.now.Add(modelKeep * 3 / 4)
		r.do("z", set)
		r.restart()
		stored := 0
		must(t, r.db.Changes(r.meta.Space.ID, window, func(statedb.Change) bool { stored++; return true }))
		if stored != want {
			t.Fatalf("the second change's bucket holds %d, want %d", stored, want)
		}
	}
}

func (m *feedModel) step(mayLose bool) {
	i := m.rand.IntN(len(m.shards))
	switch r, roll := m.shards[i], m.rand.IntN(100); {
	case roll < 55:
		m.write()
	case roll < 62:
		r.write(r.Checkpoint())
		r.Saved()
	case roll < 64:
		r.restart()
	case roll < 68:
		m.split(i)
	case roll < 71 && i > 0:
		m.merge(i - 1)
	case roll < 78:
		r.now = r.now.Add(time.Second) // Each shard has a clock of its own.
	case roll < 79 && mayLose:
		r.now, m.lossy = r.now.Add(modelKeep), true
	case roll < 80 && mayLose:
		m.keep(false)
		m.write()
		m.keep(true)
	case roll >= 97:
		m.set([]time.Duration{modelKeep, 4 * modelKeep, base.MaxKeepChanges}[roll-97], m.shards[i:])
	default:
		m.read(m.rand.IntN(len(m.progress)))
	}
}

func (m *feedModel) owner(at base.Position) *rig {
	return m.shards[slices.IndexFunc(m.shards, func(r *rig) bool { return r.meta.Span.Contains(at) })]
}

func (m *feedModel) write() {
	key := string(modelKeys[m.rand.IntN(len(modelKeys))])
	fields, r := m.state[key], m.owner(base.Position(key))
	if fields == nil {
		fields = map[string]string{}
	}
	name, value := fmt.Sprint(m.rand.IntN(6)), fmt.Sprintf("%0*d", m.rand.IntN(300), m.rand.Int())
	switch roll := m.rand.IntN(20); {
	case roll == 0:
		r.do(key, action{Do: "clear"})
		clear(fields)
	case roll < 4:
		r.do(key, action{Do: "delete", Name: name})
		delete(fields, name)
	default:
		r.do(key, action{Do: "set", Name: name, Value: value})
		fields[name] = value
	}
	m.state[key], m.written[key] = fields, append(m.written[key], r.meta.Revision)
	if len(fields) == 0 {
		delete(m.state, key)
	}
}

// keep gives every shard a setting.
func (m *feedModel) keep(on bool) {
	m.lossy = m.lossy || !on
	if on {
		m.set(modelKeep, m.shards)
	} else {
		m.set(0, m.shards)
	}
}

func (m *feedModel) set(keep time.Duration, shards []*rig) {
	m.serial++
	keeping := &pb.Keeping{KeepUs: keep.Microseconds(), Serial: m.serial, History: 1}
	for _, r := range shards {
		r.Restructure(r.entry(raft.EntryStructural), &pb.Structural{Change: &pb.Structural_Keep{Keep: keeping}}, Local{})
		r.write(r.Checkpoint())
		r.Saved()
	}
}

func (m *feedModel) split(i int) {
	left, at := m.shards[i], m.rand.IntN(len(modelKeys))
	m.serial++
	right := *left
	right.Shard = left.split(raft.Entry{}, &pb.Split{Epoch: uint64(left.meta.Epoch), At: []byte(modelKeys[at : at+1]), Right: 10 + m.serial})
	if right.Shard == nil {
		return
	}
	right.client[1] = byte(m.serial)
	left.write(left.Checkpoint(), right.Checkpoint())
	left.Saved()
	right.Saved()
	m.shards = slices.Insert(m.shards, i+1, &right)
}

func (m *feedModel) merge(i int) {
	left, right := m.shards[i], m.shards[i+1]
	right.write(right.Checkpoint())
	left.DropPending()
	left.absorb(right.Shard)
	left.now, left.seq = max(left.now, right.now), max(left.seq, right.seq)
	left.write(left.Checkpoint())
	left.Saved()
	m.shards = slices.Delete(m.shards, i+1, i+2)
}

// subscribe starts the reader afresh, from a snapshot.
func (m *feedModel) subscribe() {
	m.progress = []wire.Progress{{Reached: wire.Reached{Unseen: true}}}
	m.next, m.copied = map[string]int{}, map[string]map[string]string{}
}

// readAll reads a page for each shard, and reports whether any had more.
func (m *feedModel) readAll() (more bool) {
	for _, r := range m.shards {
		more = m.read(slices.IndexFunc(m.progress, func(p wire.Progress) bool { return p.Contains(r.meta.Span.Start) })) || more
	}
	return more || slices.ContainsFunc(m.progress, func(p wire.Progress) bool { return p.InSnapshot() || p.Revision != m.owner(p.Start).meta.Revision })
}

// read asks for one page, about the reader's spans from the first on.
func (m *feedModel) read(first int) (more bool) {
	asked := m.progress[first:]
	r := m.owner(asked[0].Start)
	ask := &sharddpb.ChangesAsk{History: 1, Spans: wire.ProgressProto(asked)}
	answer, err := r.ReadChanges(r.db, ask, r.now, Feeding{Term: 2, PageBytes: 512})
	must(m.t, err)
	if answer.Refused != nil {
		if !m.lossy || answer.Refused.GetCode() != refusal.CursorTooOld {
			m.t.Fatal(answer.Refused)
		}
		m.subscribe()
		return true
	}
	for page := answer.Page.GetChanges(); len(page) > 0; {
		key, packed, rest, err := wire.NextKeyedChange(page)
		must(m.t, err)
		change, err := wire.ReadChange(packed)
		must(m.t, err)
		m.take(string(key), change)
		page = rest
	}
	answered, err := wire.ProgressOf(answer.Page.GetSpans())
	must(m.t, err)
	m.progress = slices.Concat(m.progress[:first], answered)
	if end := answered[len(answered)-1].End; end != "" {
		m.progress = append(m.progress, wire.ClipProgress(asked, base.Span{Start: end})...)
	}
	return answer.Page.GetMore()
}

func (m *feedModel) take(key string, c wire.Change) {
	i, inSnapshot := slices.Index(m.written[key], c.Revision), len(c.Operation) == 0
	due, seen := m.next[key]
	if inSnapshot {
		due--
	}
	if i < 0 || seen && i != due {
		m.t.Fatalf("got write %d of key %q, want %d", i, key, due)
	}
	m.next[key] = i + 1
	fields := m.copied[key]
	if fields == nil || c.Cleared {
		fields = map[string]string{}
	}
	for len(c.Fields) > 0 {
		name, value, rest, err := wire.NextChangedField(c.Fields)
		must(m.t, err)
		if _, had := fields[string(name)]; had && inSnapshot {
			m.t.Fatalf("a snapshot repeats field %q of key %q", name, key)
		}
		fields[string(name)], c.Fields = string(value), rest
		if value == nil {
			delete(fields, string(name))
		}
	}
	m.copied[key] = fields
	if len(fields) == 0 {
		delete(m.copied, key)
	}
}
