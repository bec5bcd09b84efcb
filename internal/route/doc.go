// Package route makes a client's routing and retry decisions. It starts no goroutine and touches no
// clock, socket or global random source: package client drives it over gRPC, and a simulator can
// drive the same code from a seed.
//
// A driver works in turns. It calls [Router.Tick] with the time, reports any number of events, calls
// [Router.Flush], and carries out the [Effects]. It takes a turn whenever it has an event, and no
// later than Effects.Wake. The events are:
//
//   - from callers: [Router.Start], [Router.Abandon] and [Router.Close];
//   - from the stream to a node: [Router.Receipt], [Router.Broken] and [Router.Unsent];
//   - from elsewhere: [Router.Located], [Router.LocateFailed], [Router.Meet] and [Router.ForgetRoutes].
//
// What always holds:
//
//   - Every started call finishes once, and the router then keeps no reference to it.
//   - Every attempt at a command carries the same client ID and sequence number. Its birth time
//     changes only while no attempt is uncertain.
//   - A command fails with calling.ErrNotApplied only if every attempt was unsent or refused, and one
//     with an uncertain attempt never goes to a later space of the same name.
//   - A call whose handler waits starts again as a new command, once its key changes or its time comes.
//   - A call that two nodes have died under goes to no other until one of them is back, or Options.Holdback has passed.
//   - A query never fails with calling.ErrUnknownOutcome.
//   - Cached shards do not overlap, and one is replaced only by a newer descriptor.
package route
