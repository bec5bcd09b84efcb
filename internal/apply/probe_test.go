package apply

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/probe"
	"github.com/shardd/shardd/internal/wire"
)

func (r *rig) changes() []probe.Change {
	changes, err := r.TakeChanges(r.db)
	must(r.t, err)
	return changes
}

// probe watches the key "k", and probes a call on it.
func (r *rig) probe(op string, command bool, acts ...action) probe.Probe {
	_, err := r.Watch(r.db, []byte("k"), 0, nil)
	must(r.t, err)
	argument, err := json.Marshal(acts)
	must(r.t, err)
	probes := []probe.Probe{{Call: probe.Call{Key: "k", Operation: op, Argument: string(argument), Command: command}}}
	must(r.t, r.Probe(r.db, probes, r.now))
	return probes[0]
}

func TestProbeTellsWhatACallWouldDoAndChangesNothing(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "f"})
	before := r.describe()
	set, wait := action{Do: "set", Name: "g"}, action{Do: "wait", After: time.Second}
	for name, c := range map[string]struct {
		got  probe.Probe
		want probe.Verdict
	}{
		"a write":                      {r.probe("do", true, set, tickIn(time.Second)), probe.Takes},
		"a deletion":                   {r.probe("do", true, action{Do: "clear"}), probe.Takes},
		"a command that only reads":    {r.probe("do", true, action{Do: "get", Name: "f"}), probe.Passes},
		"an error":                     {r.probe("do", true, set, action{Do: "fail"}), probe.Passes},
		"a panic":                      {r.probe("do", true, set, action{Do: "panic"}), probe.Passes},
		"a wait":                       {r.probe("do", true, set, wait), probe.Waits},
		"a query's wait":               {r.probe("ask", false, wait), probe.Waits},
		"a command said to be a query": {r.probe("do", false, wait), probe.Passes},
		"an unknown command":           {r.probe("newer", true, wait), probe.Takes},
	} {
		if c.got.Verdict != c.want || c.want == probe.Waits && c.got.Wait != time.Second {
			t.Errorf("%s: got %+v, want verdict %d", name, c.got, c.want)
		}
	}
	if after := r.describe(); after != before || len(r.changes()) > 0 {
		t.Errorf("probes changed\n%s\nto\n%s", before, after)
	}

	r.do("k", tickIn(time.Second))
	r.now = r.now.Add(time.Second)
	if got := r.probe("do", true, wait); got.Verdict == probe.Waits {
		t.Error("a handler was run ahead of its key's due timer")
	}
}

func TestProbeNotesWhatAHandlerRead(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "b"}, action{Do: "set", Name: "d"})
	first := func(s definition.Store, descending bool) {
		for range s.Range("a", "z", descending) {
			return
		}
	}
	for name, c := range map[string]struct {
		read func(definition.Store)
		want []probe.Span
	}{
		"a field":        {func(s definition.Store) { s.Get("x"); s.Get("x") }, []probe.Span{{First: "x", Last: "x"}}},
		"the first row":  {func(s definition.Store) { first(s, false) }, []probe.Span{{First: "a", Last: "b"}}},
		"the last row":   {func(s definition.Store) { first(s, true) }, []probe.Span{{First: "d", Last: "z"}}},
		"no row":         {func(s definition.Store) { s.Range("e", "g", false)(nil) }, []probe.Span{{First: "e", Last: "g"}}},
		"an open range":  {func(s definition.Store) { s.Range("e", "", false)(nil) }, nil},
		"the revision":   {func(s definition.Store) { s.Get("x"); s.Revision() }, nil},
		"the time alone": {func(s definition.Store) { s.Get("x"); s.Now() }, nil},
		"too much": {func(s definition.Store) {
			for i := range maxReadSpans + 1 {
				s.Get(string(rune('a' + i)))
			}
		}, nil},
	} {
		r.machine.Add(&definition.Operation{Name: "read", Query: true, Run: func(s definition.Store, _ []byte) wire.Result {
			c.read(s)
			return wire.Wait(0)
		}})
		if got := r.probe("read", false); got.Verdict != probe.Waits || !slices.Equal(got.Read, c.want) {
			t.Errorf("%s: got %+v, want %v", name, got, c.want)
		}
	}
}

func TestDerivedValueChangesOnlyWhenItDiffers(t *testing.T) {
	r := newRig(t, false)
	length := &definition.Operation{Name: "length", Query: true, Run: func(s definition.Store, _ []byte) wire.Result {
		value, _ := s.Get("f")
		return wire.Result{Value: make([]byte, len(value))}
	}}
	r.machine.Add(&definition.Operation{Name: "read", Query: true, Run: func(s definition.Store, _ []byte) wire.Result {
		length.Run(s.(definition.Recorder).Derive(length), nil)
		return wire.Wait(0)
	}})
	r.do("k", action{Do: "set", Name: "f", Value: "a"})
	read := r.probe("read", false).Read
	for _, c := range []struct {
		value   string
		changes bool
	}{{"b", false}, {"cc", true}, {"dd", false}, {"e", true}} {
		r.do("k", action{Do: "set", Name: "f", Value: c.value})
		if fields := r.changes()[0].Fields; len(read) != 1 || slices.ContainsFunc(fields, read[0].Contains) != c.changes {
			t.Errorf("the handler read %q, and setting %q changed %q", read, c.value, fields)
		}
	}
}

func TestChangesNameFieldsAndIdempotencyKeys(t *testing.T) {
	for _, everywhere := range []bool{false, true} {
		r := newRig(t, false)
		r.everywhere = everywhere
		r.probe("ask", false)
		r.do("other", action{Do: "set", Name: "f"})
		r.do("k", action{Do: "set", Name: "f"})
		r.do("k", action{Do: "delete", Name: "g"})
		if got, want := r.changes(), []probe.Change{{Key: "k", Writes: 2, Fields: []string{"f", "g"}}}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		r.once = "id"
		r.do("k", action{Do: "clear"})
		if got := r.changes(); len(got) != 1 || !got[0].Whole || !slices.Contains(got[0].IdempotencyKeys, "id") {
			t.Errorf("got %+v", got)
		}
		if got, err := r.Watch(r.db, []byte("k"), 0, []byte("id")); got != Answered || err != nil {
			t.Errorf("a watch under a used idempotency key got %d, %v", got, err)
		}
	}
}
