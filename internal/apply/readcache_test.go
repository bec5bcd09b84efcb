package apply

import (
	"testing"

	"github.com/shardd/shardd/internal/wire"
)

func TestWhatQueriesKeepIsNeverStaleAndStaysInItsRoom(t *testing.T) {
	r := newRig(t, false)
	read := []action{{Do: "get", Name: "v"}, {Do: "get", Name: "w"}, {Do: "revision"}}
	for _, write := range []action{{Do: "set", Name: "v"}, {Do: "set", Name: "w", Value: "x"}, {Do: "delete", Name: "v"}, {Do: "clear"}} {
		r.GrowReadCache(1 << 10)
		before := r.ask("k", read...)
		r.want(r.ask("k", read...), wire.OK, string(before.Value))
		if r.ReadCacheBytes() == 0 {
			t.Fatal("a query kept nothing")
		}
		r.do("k", write)
		after := string(r.do("k", read...).Value)
		r.want(r.ask("k", read...), wire.OK, after)
		r.write(r.Checkpoint())
		r.want(r.ask("k", read...), wire.OK, after)
		r.Saved()
		r.want(r.ask("k", read...), wire.OK, after)
	}
	r.GrowReadCache(1)
	r.ask("a", read...)
	full := r.ReadCacheBytes()
	if r.ask("b", read...); r.ReadCacheBytes() != full {
		t.Errorf("it grew from %d to %d bytes with no room", full, r.ReadCacheBytes())
	}
}
