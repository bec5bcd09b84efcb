package route

import (
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/waiting"
)

// Options are a router's bounds. Start from DefaultOptions.
type Options struct {
	// Rand draws client IDs, so no two routers may ever share its seed.
	Rand *rand.Rand
	// Endpoints is how many addresses the driver was given. Locates name them by index. A router
	// with none must Meet a node before its first call.
	Endpoints int
	// FirstID is where the numbers of parcels start.
	FirstID uint64
	// Self is the node that the client is embedded in, if any. Stale reads prefer it.
	Self base.NodeID

	// A wait before a retry doubles from MinBackoff to MaxBackoff.
	MinBackoff, MaxBackoff time.Duration
	// Silence is how long a node that holds parcels may answer none of them. For a node that has
	// proved slow it grows, up to MaxSilence.
	Silence, MaxSilence time.Duration
	// LocateTimeout is how long a locate may take. It grows while nobody answers.
	LocateTimeout time.Duration
	// Holdback is the longest that a call is kept from other nodes after two have died under it.
	Holdback time.Duration

	// ParcelCalls and ParcelBytes bound a parcel. One call always fits.
	ParcelCalls, ParcelBytes int
	// ShardParcels and ShardBytes bound what is in flight to a shard, for commands and for each
	// kind of read. Calls queue behind them, which is what forms batches.
	ShardParcels, ShardBytes int
	// NodeParcels and NodeBytes bound what is in flight to a node.
	NodeParcels, NodeBytes int
	// PageKeys is the most keys that a scan asks for at a time.
	PageKeys int
	// ReleaseBytes is the smallest result that is worth a write to release.
	ReleaseBytes int
}

// DefaultHoldback gives a supervisor time to restart a node.
const DefaultHoldback = 30 * time.Second

// DefaultOptions returns the bounds that real clients use.
func DefaultOptions(random *rand.Rand) Options {
	return Options{
		Rand: random,
		// Failover from a dead process takes tens of milliseconds.
		MinBackoff: 2 * time.Millisecond,
		MaxBackoff: 50 * time.Millisecond,
		// No successor to a silent leader is elected sooner than this.
		Silence:       time.Second,
		MaxSilence:    30 * time.Second,
		LocateTimeout: time.Second,
		Holdback:      DefaultHoldback,
		ParcelCalls:   1024,
		ParcelBytes:   256 << 10,
		// One batch is synced while the next travels. More would only make each smaller.
		ShardParcels: 2,
		ShardBytes:   4 << 20,
		// Several times a shard's share, so that a few stuck shards leave room for the rest.
		NodeParcels: 1024,
		NodeBytes:   32 << 20,
		// A shard keeps a client's low-water mark in any case, which costs about this much.
		ReleaseBytes: 128,
		PageKeys:     1024,
	}
}

// backoff returns the wait after that many failures in a row, which is at least one. It is jittered
// so that clients who failed together do not retry together.
func (o *Options) backoff(failures int) time.Duration {
	wait := waiting.Backoff{Min: o.MinBackoff, Max: o.MaxBackoff}.After(failures)
	return wait - time.Duration(o.Rand.Int64N(int64(wait/4)+1))
}
