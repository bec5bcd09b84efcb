package apply

import (
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

func runOn(t *tx, key string, handler func(definition.Store) wire.Result) {
	t.begin([]byte(key))
	t.run(&definition.Operation{Name: "op-" + key, Run: func(s definition.Store, _ []byte) wire.Result { return handler(s) }}, nil)
}

func bareTx() *tx {
	return &tx{shard: New(FirstMeta(base.Descriptor{Group: 2, Epoch: 1}, start), nil)}
}

func writing(write func(definition.Store)) func(definition.Store) wire.Result {
	return func(s definition.Store) wire.Result {
		write(s)
		return wire.Result{}
	}
}

func returning(result wire.Result) func(definition.Store) wire.Result {
	return func(definition.Store) wire.Result { return result }
}

func TestDigestTellsEffectsApartAndIgnoresTheirOrder(t *testing.T) {
	db, x, y := newRig(t, false).db, []byte("x"), []byte("y")
	seen := map[Digest]string{0: "no call"}
	for name, alike := range map[string][]func(definition.Store) wire.Result{
		"nothing":       {returning(wire.Result{})},
		"a result":      {returning(wire.Result{Value: x})},
		"an error":      {returning(wire.Failure("", "at 0xc000")), returning(wire.Failure("", "at 0xc008"))},
		"a named error": {returning(wire.Failure("full", ""))},
		"a panic":       {func(definition.Store) wire.Result { panic(1) }, func(s definition.Store) wire.Result { s.Set("a", x); panic(2) }},
		"a value":       {writing(func(s definition.Store) { s.Set("a", x) }), writing(func(s definition.Store) { s.Set("a", y); s.Set("a", x) })},
		"another value": {writing(func(s definition.Store) { s.Set("a", y) })},
		"another field": {writing(func(s definition.Store) { s.Set("b", x) })},
		"two fields":    {writing(func(s definition.Store) { s.Set("a", x); s.Set("b", y) }), writing(func(s definition.Store) { s.Set("b", y); s.Set("a", x) })},
		"an empty one":  {writing(func(s definition.Store) { s.Set("a", nil) })},
		"a deletion":    {writing(func(s definition.Store) { s.Delete("a") })},
		"no key":        {writing(definition.Store.DeleteKey)},
		"a later timer": {writing(func(s definition.Store) { s.SetTimer("a", 3*start) })},
		"a timer": {
			writing(func(s definition.Store) { s.CancelTimer("b"); s.SetTimer("a", 2*start) }),
			writing(func(s definition.Store) { s.SetTimer("a", 2*start); s.CancelTimer("b") }),
		},
		"two timers": {
			writing(func(s definition.Store) { s.SetTimer("a", 2*start); s.SetTimer("b", 3*start) }),
			writing(func(s definition.Store) { s.SetTimer("b", 3*start); s.SetTimer("a", 2*start) }),
		},
	} {
		for i, handler := range alike {
			call := bareTx()
			call.db = db
			runOn(call, "k", handler)
			other, known := seen[call.shard.meta.Digest]
			if known != (i > 0) || known && other != name {
				t.Errorf("%s, in form %d, has the digest of %q", name, i, other)
			}
			seen[call.shard.meta.Digest] = name
		}
	}
}

func TestDigestOfACommandAllocatesNothing(t *testing.T) {
	call, op, result := bareTx(), &definition.Operation{Name: "op"}, wire.Result{Value: []byte("result")}
	call.begin([]byte("k"))
	call.Set("a", []byte("value"))
	call.SetTimer("t", 2*start)
	call.shard.stepBytes = 64 << 10
	if allocs := testing.AllocsPerRun(1000, func() { call.digestCall(op, result) }); allocs != 0 {
		t.Errorf("%v allocations a command", allocs)
	}
}

func TestPartingNamesTheFirstCallThatDiffersWhileItIsRemembered(t *testing.T) {
	trail := func(odd string) *Trail {
		call := bareTx()
		trail := TrailFrom(call.shard.meta)
		for i, keys := range [][]string{{"a"}, {"b", "c", "d"}, {"e"}} {
			for _, key := range keys {
				if key == odd {
					runOn(call, key, returning(wire.Result{Value: []byte("odd")}))
				} else {
					runOn(call, key, returning(wire.Result{}))
				}
			}
			trail.Add(call.endStep(nil, base.Index(20+i))[0])
		}
		return TrailOf(trail.Proto())
	}
	ours, theirs := trail(""), trail("c")
	theirs.Forget(20, 0)
	if found := FirstDifference(ours, theirs); found.GetIndex() != 21 || string(found.GetKey()) != "c" || found.GetOperation() != "op-c" {
		t.Errorf("found %v", found)
	}
	theirs.Forget(21, 0)
	if found := FirstDifference(ours, theirs); found.GetIndex() != 21 || found.GetOperation() != "" {
		t.Errorf("with the entry forgotten, found %v", found)
	}
}
