package client

import (
	"context"
	"math/bits"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/route"
)

// coresPerLoop is how many cores' worth of callers one loop keeps up with. Routing is about a quarter of what a call
// costs a client.
const coresPerLoop = 4

// loops is a client's routing loops. Each has its own router and streams, and serves one range of the keys' hashes. A
// hashed space is cut by the same hash, so most of its shards hear from one loop alone, and their batches stay whole.
type loops []*loop

// loopsFor returns how many loops a client has on that many cores. It is a power of two.
func loopsFor(cores int) int { return 1 << (bits.Len(uint(max(1, cores/coresPerLoop))) - 1) }

// call runs one request, on the loop that serves its key.
func (ls loops) call(ctx context.Context, request *route.Request) route.Outcome {
	var i uint64
	if len(ls) > 1 {
		i, _ = bits.Mul64(xxhash.Sum64String(request.Key), uint64(len(ls)))
	}
	return ls[i].call(ctx, request)
}

// close follows the end of the client's life. It waits for the loops, and has their replies released.
func (ls loops) close() {
	var closing sync.WaitGroup
	for _, l := range ls {
		closing.Go(func() {
			l.wait()
			l.releaseReplies()
		})
	}
	closing.Wait()
}
