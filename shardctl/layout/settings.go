package layout

import (
	"cmp"
	"time"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/planner"
)

// mergeFraction is how many times smaller than a space's split size its merge size is, at the
// least, until an operator sets that.
const mergeFraction = 8

// Balancing tunes what the controller does unasked. A field that is zero takes its default. The
// times are counted in ticks.
type Balancing struct {
	// Limits has the planner's defaults, except that SplitAfter is 30 seconds.
	Limits planner.Limits

	// Off and RepairAfter, 5 minutes, hold until an operator sets them.
	Off         bool
	RepairAfter time.Duration
	// SplitBytes, 256 MiB, MergeBytes, 32 MiB, and SplitRate, 50,000 calls a second, hold for each
	// space until an operator sets them.
	SplitBytes, MergeBytes, SplitRate uint64

	// HandsOff, 10 minutes, is how long an operator's transfer or cancellation is respected.
	HandsOff time.Duration
	// Backoff, 2 seconds, is the wait after an automatic operation's first failure.
	Backoff time.Duration
	// RiseAfter, an hour, is how long all nodes must have been able to run a newer cluster version
	// before it rises. Until then an operator can take a node back to its old build.
	RiseAfter time.Duration
}

// WithDefaults returns b with the default in each field that is zero.
func (b Balancing) WithDefaults() Balancing {
	b.Limits.MoveCooldown = cmp.Or(b.Limits.MoveCooldown, 10*time.Second)
	b.Limits.SplitAfter = cmp.Or(b.Limits.SplitAfter, 30*time.Second)
	b.Limits.MergeAfter = cmp.Or(b.Limits.MergeAfter, 30*time.Second)
	b.RepairAfter = cmp.Or(b.RepairAfter, 5*time.Minute)
	b.SplitBytes = cmp.Or(b.SplitBytes, 256<<20)
	b.MergeBytes = cmp.Or(b.MergeBytes, 32<<20)
	b.SplitRate = cmp.Or(b.SplitRate, 50_000)
	b.HandsOff = cmp.Or(b.HandsOff, 10*time.Minute)
	b.Backoff = cmp.Or(b.Backoff, 2*time.Second)
	b.RiseAfter = cmp.Or(b.RiseAfter, time.Hour)
	return b
}

func valueOr[T any](set *T, otherwise T) T {
	if set != nil {
		return *set
	}
	return otherwise
}

// Thresholds returns a space with the thresholds of row, which is nil for the controller's own. That
// and an FSM's have none, so the balancer neither splits nor merges them.
func (b *Balancing) Thresholds(row *pb.SpaceRow) planner.Space {
	if row == nil || row.GetSpace().GetFsm() {
		return planner.Space{}
	}
	split := valueOr(row.SplitBytes, b.SplitBytes)
	merge := b.MergeBytes
	if row.SplitBytes != nil {
		merge = min(merge, split/mergeFraction)
	}
	return planner.Space{SplitBytes: split, MergeBytes: valueOr(row.MergeBytes, merge), SplitRate: valueOr(row.SplitRate, b.SplitRate)}
}

// BalancerOn returns what row says of the balancer, or else the default.
func (b *Balancing) BalancerOn(row *pb.BalancerRow) bool {
	if row == nil || row.On == nil {
		return !b.Off
	}
	return row.GetOn()
}

// RepairDelay returns the wait for a repair that row gives, or else the default.
func (b *Balancing) RepairDelay(row *pb.BalancerRow) time.Duration {
	if row == nil || row.RepairAfterMs == nil {
		return b.RepairAfter
	}
	return time.Duration(row.GetRepairAfterMs()) * time.Millisecond
}
