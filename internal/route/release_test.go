package route

import (
	"strings"
	"testing"
)

func TestReleasesCoverOnlyFinishedCallsWithLargeResults(t *testing.T) {
	g := warmRig(t)
	g.incr("small")
	g.answer(g.sent(1), ok("1"))
	if sends := g.Releases(); len(sends) != 0 {
		t.Fatalf("a small result costs %d releases", len(sends))
	}

	g.incr("large")
	g.answer(g.sent(1), ok(strings.Repeat("x", g.opts.ReleaseBytes)))
	g.incr("under way")
	open := g.sent(1)
	sends := g.Releases()
	if len(sends) != 1 {
		t.Fatalf("got %d releases, want one", len(sends))
	}
	if got := unpack(sends[0]); got.Node != 1 || got.client != open.client || got.lowWater != open.calls[0].Seq || len(got.calls) != 0 {
		t.Errorf("with %+v under way, the release is %+v", open, got)
	}
}
