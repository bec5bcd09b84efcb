// Package client calls machines on a shardd cluster, and administers it.
//
//	c, err := client.Dial(ctx, client.Config{Endpoints: []string{"127.0.0.1:7401"}})
//	if err != nil { ... }
//	defer c.Close()
//	revision, err := kv.NewStore(c.Space("kv")).Put(ctx, "greeting", []byte("hello"))
//
// A Client is safe for any number of goroutines, and batches their calls by itself: share one. It
// finds each key's shard, and retries through failover, split and move until the call's context
// ends. A command is applied at most once.
//
// A failed call is exactly one of the machine's own error, [ErrNotApplied] and [ErrUnknownOutcome].
//
// Calls made at the same time may be applied in any order.
package client
