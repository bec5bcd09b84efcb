package cut

import (
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const (
	survey  = pb.CutAsk_STEP_SURVEY
	prepare = pb.CutAsk_STEP_PREPARE
	hold    = pb.CutAsk_STEP_HOLD
	release = pb.CutAsk_STEP_RELEASE
	keep    = pb.CutAsk_STEP_KEEP
)

// Space 2 has two shards, and space 3 has one. Each is held at ten times its number.
var (
	left  = &pb.CutShard{Shard: 2, Space: 2, End: []byte("m"), Index: 20, Homes: []uint64{3, 4}}
	right = &pb.CutShard{Shard: 4, Space: 2, Start: []byte("m"), Index: 40}
	other = &pb.CutShard{Shard: 3, Space: 3, Index: 30, Committed: [][]byte{[]byte("id")}, Homes: []uint64{5}}
)

func unheld(s *pb.CutShard) *pb.CutShard {
	return &pb.CutShard{Shard: s.GetShard(), Space: s.GetSpace(), Start: s.GetStart(), End: s.GetEnd()}
}

func answer(t *testing.T, c *Coordinator, step pb.CutAsk_Step, shard *pb.CutShard, next pb.CutAsk_Step) {
	t.Helper()
	c.Answered(&pb.CutAnswer{Step: step, Shards: []*pb.CutShard{shard}})
	if got := c.Ask().GetStep(); got != next || c.Counts() != (next == keep) {
		t.Fatalf("after %v from shard %d, the step is %v, want %v", step, shard.GetShard(), got, next)
	}
}

func TestACutCountsOnceEveryHoldHasOverlappedAllOthers(t *testing.T) {
	c := New(1, []base.SpaceID{2, 3}, 2)
	answer(t, c, survey, unheld(left), survey)
	answer(t, c, survey, unheld(right), survey)
	answer(t, c, survey, unheld(other), prepare)

	answer(t, c, survey, unheld(left), prepare)
	answer(t, c, prepare, unheld(right), prepare)
	answer(t, c, prepare, unheld(other), prepare)
	answer(t, c, prepare, unheld(left), hold)

	answer(t, c, hold, other, hold)
	answer(t, c, hold, left, hold)
	answer(t, c, prepare, unheld(right), hold)
	answer(t, c, hold, right, release)

	answer(t, c, release, left, release)
	answer(t, c, release, other, release)
	answer(t, c, hold, right, release)
	// This hold lapsed, and the shard took a second one for the same cut.
	answer(t, c, release, &pb.CutShard{Shard: 4, Index: 45}, release)
	answer(t, c, release, right, keep)

	result, lacking := c.Result([]base.SpaceID{2})
	if len(result.GetViews()) != 2 || len(result.GetCommitted()) != 1 || !slices.Equal(lacking, []base.SpaceID{4}) {
		t.Errorf("the result is %v, and lacks spaces %v", result, lacking)
	}
}

func TestAShardThatSplitsBeforeItsHoldLeavesAHole(t *testing.T) {
	c := New(1, []base.SpaceID{2}, 2)
	answer(t, c, survey, &pb.CutShard{Shard: 2, Space: 2}, prepare)
	answer(t, c, prepare, &pb.CutShard{Shard: 2, Space: 2}, hold)
	answer(t, c, hold, left, hold)
	var why string
	for range 2*10 + 1 {
		why = c.Tick(10, func(base.SpaceID) string { return "accounts" })
	}
	if !strings.Contains(why, `"accounts"`) {
		t.Errorf("the cut failed with %q", why)
	}
}
