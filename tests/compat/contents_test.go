package compat

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/lock"
)

// contents is all that a cluster's users can see.
type contents struct {
	// Bounds has the first position of each shard, by space.
	Bounds          map[string][]string
	Ordered, Hashed map[string]item
	KV              map[string]string
	Held, Diary     []string
}

func full() item {
	return item{
		Title: "naïve", Blob: []byte{0, 1, 0xff}, Loan: 90*time.Second + 1,
		Label: details{
			Text: "<a>&\u2028\"\x01é", Numbers: []float64{0.1, 1e21, 1e-7, -3}, Map: map[string]bool{"b": true, "a": false, "B": true},
			Bytes: []byte{0xfb, 0xff}, At: written.Add(time.Millisecond),
		},
		Rows:  []row{{math.MinInt64, "least"}, {-1, ""}, {0, "zero"}, {256, "a\x00b"}, {math.MaxInt64, "most"}},
		Names: []row{{-1, ""}, {256, "a\x00b"}, {math.MinInt64, "least"}, {math.MaxInt64, "most"}, {0, "zero"}},
	}
}

func change(items map[string]item, key string, edit func(*item)) {
	it := items[key]
	edit(&it)
	items[key] = it
}

// atBackup is what the backup holds.
func atBackup() contents {
	c := contents{
		Bounds: map[string][]string{
			"ordered": {"", "g", "t"}, "hashed": {"", "\x80\x00\x00\x00\x00\x00\x00\x00"}, "kv": {""}, "locks": {""}, "diary": {""},
		},
		Ordered: map[string]item{"a": full(), "a\x00b": full(), "h": full(), "p": {Count: 7}, "z\xff": full()},
		Hashed:  map[string]item{"one": {Count: 1}, "two": {Count: 2}, "three": {Count: 3}, "four": {Count: 4}, "full": full()},
		KV:      map[string]string{"plain": "\x00raw\xff", "brief": "stored"},
		Held:    []string{"stored"},
		Diary:   []string{"in the image", "in the journal"},
	}
	change(c.Ordered, "h", func(it *item) { it.Count = 115 })
	return c
}

// atCrash is what the data directory holds, with its log.
func atCrash() contents {
	c := atBackup()
	change(c.Ordered, "h", func(it *item) { it.Count = 11115 })
	change(c.Ordered, "a", func(it *item) { it.Rows, it.Names = slices.Delete(it.Rows, 2, 3), it.Names[:4] })
	c.Ordered["new"], c.Hashed["one"] = full(), item{Count: 11}
	delete(c.Ordered, "z\xff")
	maps.Copy(c.KV, map[string]string{"fresh": "logged", "briefer": "logged", "number": "-3"})
	c.Held, c.Diary = []string{"logged", "stored"}, append(c.Diary, "in the log")
	return c
}

// afterTimers returns c as it is once the timers that are due have fired, with the bells of these keys.
func (c contents) afterTimers(rung ...string) contents {
	for _, key := range rung {
		change(c.Ordered, key, func(it *item) { it.Rings = 1 })
	}
	delete(c.KV, "brief")
	delete(c.KV, "briefer")
	c.Held = nil
	return c
}

func (s *server) contents() contents {
	c := contents{Bounds: map[string][]string{}, Ordered: s.items("ordered"), Hashed: s.items("hashed"), KV: map[string]string{}}
	for _, space := range must(s.admin().Spaces(s.ctx))(s.t) {
		name := space.GetSpace().GetName()
		for _, shard := range s.shards(name) {
			c.Bounds[name] = append(c.Bounds[name], string(shard.GetStart()))
		}
	}
	for entry, err := range kv.Scan(s.ctx, s.space("kv"), machine.Keys{}) {
		c.KV[entry.Key] = string(must(entry, err)(s.t).Value)
	}
	for name, err := range s.space("locks").Keys(s.ctx, machine.Keys{}) {
		if must(lock.NewLocks(s.space("locks")).Status(s.ctx, must(name, err)(s.t)))(s.t).Token != 0 {
			c.Held = append(c.Held, name)
		}
	}
	c.Diary = must(diary.Query.Call(s.ctx, s.space("diary"), "day", struct{}{}))(s.t)
	return c
}

// items lists a space's keys, and then asks for each, which finds it only at the position that its hash gives.
func (s *server) items(space string) map[string]item {
	items := map[string]item{}
	for key, err := range s.space(space).Keys(s.ctx, machine.Keys{}) {
		items[key] = must(read.Call(s.ctx, s.space(space), must(key, err)(s.t), struct{}{}))(s.t)
	}
	return items
}

func (s *server) wantContents(want contents) {
	s.t.Helper()
	if got := s.contents(); !reflect.DeepEqual(got, want) {
		s.t.Fatalf("the cluster holds\n%+v\nand should hold\n%+v", got, want)
	}
}

// awaitContents only reads, so whatever changes is the work of timers.
func (s *server) awaitContents(want contents) {
	s.t.Helper()
	s.eventually("the timers have fired", func() bool { return reflect.DeepEqual(s.contents(), want) })
}

// wantRemembered repeats the add on "h" that had an idempotency key.
func (s *server) wantRemembered(idempotencyKey string, amount, want int64) {
	s.t.Helper()
	if got := must(add.Call(s.ctx, s.space("ordered"), "h", amount, machine.IdempotencyKey(idempotencyKey)))(s.t); got != want {
		s.t.Errorf("the repeat of %q returned %d, want %d", idempotencyKey, got, want)
	}
}
