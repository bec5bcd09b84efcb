package kv_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
)

// outcome is a call's two results, so that one line can check them.
type outcome[T any] struct {
	value T
	err   error
}

func call[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) gives(t *testing.T, want T) {
	t.Helper()
	if o.err != nil || !reflect.DeepEqual(o.value, want) {
		t.Errorf("got %v, %v; want %v", o.value, o.err, want)
	}
}

func (o outcome[T]) fails(t *testing.T, want error) {
	t.Helper()
	is(t, o.err, want)
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func TestPutGetDelete(t *testing.T) {
	ctx, s := t.Context(), kv.NewStore(machinetest.New(t, kv.Machine))
	call(s.Get(ctx, "k")).fails(t, kv.ErrNotFound)
	call(s.Put(ctx, "k", []byte{0xff, 0})).gives(t, 1)
	call(s.Get(ctx, "k")).gives(t, kv.Entry{Key: "k", Value: []byte{0xff, 0}, Revision: 1})
	call(s.Put(ctx, "k", nil)).gives(t, 2)
	call(s.Get(ctx, "k")).gives(t, kv.Entry{Key: "k", Value: []byte{}, Revision: 2})
	is(t, s.Delete(ctx, "k"), nil)
	is(t, s.Delete(ctx, "k"), kv.ErrNotFound)
	call(s.Get(ctx, "k")).fails(t, kv.ErrNotFound)
}

func TestCompareOnRevision(t *testing.T) {
	ctx, s := t.Context(), kv.NewStore(machinetest.New(t, kv.Machine))
	call(s.PutIf(ctx, "k", []byte("a"), 1)).fails(t, kv.ErrRevision)
	call(s.PutIf(ctx, "k", []byte("b"), 0)).gives(t, 1)
	call(s.PutIf(ctx, "k", []byte("c"), 0)).fails(t, kv.ErrRevision)
	call(s.PutIf(ctx, "k", []byte("d"), 1)).gives(t, 2)
	call(s.PutIf(ctx, "k", []byte("e"), 1)).fails(t, kv.ErrRevision)
	is(t, s.DeleteIf(ctx, "k", 0), kv.ErrRevision)
	is(t, s.DeleteIf(ctx, "k", 1), kv.ErrRevision)
	call(s.Get(ctx, "k")).gives(t, kv.Entry{Key: "k", Value: []byte("d"), Revision: 2})
	is(t, s.DeleteIf(ctx, "k", 2), nil)
	is(t, s.DeleteIf(ctx, "k", 2), kv.ErrNotFound)
}

func TestIncr(t *testing.T) {
	ctx, s := t.Context(), kv.NewStore(machinetest.New(t, kv.Machine))
	call(s.Incr(ctx, "n", -2)).gives(t, -2)
	call(s.Incr(ctx, "n", math.MinInt64)).fails(t, kv.ErrOverflow)
	call(s.Incr(ctx, "n", 0)).gives(t, -2)
	call(s.Incr(ctx, "n", 44)).gives(t, 42)
	call(s.Incr(ctx, "n", math.MaxInt64)).fails(t, kv.ErrOverflow)
	call(s.Get(ctx, "n")).gives(t, kv.Entry{Key: "n", Value: []byte("42"), Revision: 3})
	call(s.Put(ctx, "n", []byte("many"))).gives(t, 4)
	call(s.Incr(ctx, "n", 1)).fails(t, kv.ErrNotNumber)
}

func TestTheLargestValueFitsInAResult(t *testing.T) {
	space := machinetest.New(t, kv.Machine)
	ctx, s := t.Context(), kv.NewStore(space)
	tooLarge := bytes.Repeat([]byte{0xff}, kv.MaxValueBytes+1)
	call(s.PutIf(ctx, "k", tooLarge[1:], 0)).gives(t, 1)
	if result, err := space.Call(ctx, machine.Request{Operation: "get", Query: true, Key: "k", Argument: []byte("{}")}); err != nil || len(result) > base.MaxValueBytes {
		t.Errorf("got %d bytes, %v", len(result), err)
	}
	call(s.Put(ctx, "k", tooLarge)).fails(t, kv.ErrTooLarge)
	call(s.PutIf(ctx, "k", tooLarge, 1)).fails(t, kv.ErrTooLarge)
	call(space.Call(ctx, machine.Request{Machine: "kv", Operation: "put", Key: "k", Argument: tooLarge})).fails(t, kv.ErrTooLarge)
	call(space.Call(ctx, machine.Request{Machine: "kv", Operation: "put_if", Key: "k", Argument: []byte{1}})).fails(t, calling.ErrNotApplied)
}

func TestScanSkipsAKeyDeletedMeanwhile(t *testing.T) {
	space := machinetest.New(t, kv.Machine)
	ctx, s := t.Context(), kv.NewStore(space)
	for i, key := range []string{"a1", "a2", "a3", "b"} {
		call(s.Put(ctx, key, []byte(key))).gives(t, uint64(i+1))
	}
	var entries []kv.Entry
	for entry, err := range kv.Scan(ctx, space, machine.Prefix("a")) {
		is(t, err, nil)
		if entries = append(entries, entry); entry.Key == "a1" {
			is(t, s.Delete(ctx, "a2"), nil)
		}
	}
	call(entries, nil).gives(t, []kv.Entry{{Key: "a1", Value: []byte("a1"), Revision: 1}, {Key: "a3", Value: []byte("a3"), Revision: 3}})
}

func TestEveryOperationWorksInJSON(t *testing.T) {
	space := machinetest.New(t, kv.Machine)
	for _, step := range [][3]string{
		{"put", `"hello"`, `1`},
		{"get", ``, `{"value":"hello","revision":1}`},
		{"put_if", `{"value": "", "revision": 1}`, `2`},
		{"get", `{}`, `{"value":"","revision":2}`},
		{"put_if", `{"value_base64": "/w==", "revision": 2}`, `3`},
		{"get", ``, `{"value_base64":"/w==","revision":3}`},
		{"put_if", `{"value": "x"}`, `error: give "revision"`},
		{"put_if", `{"value": "x", "revision": 3, "ttl": 1}`, `error: unknown field "ttl"`},
		{"delete_if", `2`, `error: the key is at revision 3, not 2`},
		{"delete", ``, `{}`},
		{"incr", `5`, `5`},
		{"put", `{"base64": "/w=="}`, `6`},
		{"put_ttl", `{"value": "x", "ttl": "10s", "revision": 6}`, `7`},
		{"put_ttl", `{"value": "x", "ttl": 10}`, `error: ttl`},
		{"put_ttl", `{"value": "x", "ttl": "-1s"}`, `error: invalid TTL: -1s is not from 1ms to 10 years`},
		{"put_ttl", `{"value": "y", "ttl": "1M"}`, `error: ambiguous`},
		{"put_ttl", `{"value": "y", "ttl": "3651d"}`, `error: invalid TTL: 87624h0m0s is not`},
		{"put_ttl", `{"value": "y", "ttl": "1s", "revision": null}`, `error: "revision" cannot be null`},
		{"put_ttl", `{"value": "y", "ttl": "1s", "revision": "7"}`, `error: "revision" must be a whole number`},
		{"put_ttl", `{"value": "y", "ttl": "1s", "TTL": "1h"}`, `error: "TTL" is given twice`},
		{"put_if", `{"value": "y", "revision": null}`, `error: "revision" cannot be null`},
		{"put_if", `{"value": "y", "revision": 1, "Revision": 7}`, `error: "Revision" is given twice`},
		{"watch", `6`, `{"value":"x","revision":7}`},
	} {
		got, err := space.CallJSON(t.Context(), "k", step[0], []byte(step[1]))
		if text, fails := strings.CutPrefix(step[2], "error: "); !fails {
			call(string(got), err).gives(t, text)
		} else if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s %s: got error %v, want %q", step[0], step[1], err, text)
		}
	}
}

// blindStore takes a write and can do nothing else, so a put that reads panics.
type blindStore struct {
	definition.Store
	value []byte
}

func (s *blindStore) Set(_ string, value []byte)  { s.value = value }
func (s *blindStore) CancelTimer(string)          {}
func (s *blindStore) RunsOnce() bool              { return true }
func (s *blindStore) NextRevision() base.Revision { return 1 << 50 }

func TestPutIsBlindAndAllocatesLittle(t *testing.T) {
	put, store, value := (*definition.Machine)(kv.Machine).Operation([]byte("put")), &blindStore{}, make([]byte, 128)
	// The Tx, the value and the result.
	if allocs := testing.AllocsPerRun(100, func() { put.Run(store, value) }); allocs > 3 {
		t.Errorf("a put makes %v allocations, want 3", allocs)
	}
	call(store.value, nil).gives(t, value)
}

func BenchmarkPutHandler(b *testing.B) {
	put, store, value := (*definition.Machine)(kv.Machine).Operation([]byte("put")), &blindStore{}, make([]byte, 128)
	b.ReportAllocs()
	for b.Loop() {
		put.Run(store, value)
	}
}

func TestIncrKeepsATTLAndPutClearsIt(t *testing.T) {
	space := machinetest.New(t, kv.Machine)
	ctx, s := t.Context(), kv.NewStore(space)
	call(s.PutTTL(ctx, "a", []byte("1"), time.Minute)).gives(t, 1)
	call(s.PutTTL(ctx, "b", []byte("1"), time.Minute)).gives(t, 2)
	call(s.Put(ctx, "b", []byte("2"))).gives(t, 3)
	space.Advance(time.Minute - time.Millisecond)
	call(s.Incr(ctx, "a", 1)).gives(t, 2)
	space.Advance(time.Millisecond)
	call(s.Get(ctx, "a")).fails(t, kv.ErrNotFound)
	call(s.Get(ctx, "b")).gives(t, kv.Entry{Key: "b", Value: []byte("2"), Revision: 3})
	for _, bad := range []time.Duration{0, -time.Second, 30, kv.MaxTTL + 1} {
		if _, err := s.PutTTL(ctx, "a", nil, bad); !errors.Is(err, kv.ErrTTL) || !strings.Contains(err.Error(), bad.String()+" is not from 1ms to 10 years") {
			t.Errorf("a TTL of %v: got error %v", bad, err)
		}
		// A caller in another language has no check of its own.
		_, err := space.CallJSON(ctx, "a", "put_ttl", fmt.Appendf(nil, `{"value": "", "ttl": %q}`, bad))
		call(0, err).fails(t, kv.ErrTTL)
	}
}
