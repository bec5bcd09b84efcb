// Package chaos runs real shardd processes under load and faults, and checks what their clients saw.
//
// A run is a series of rounds. In each, callers deposit and read while the nemesis injects faults and
// an operator reshapes shards, drains nodes and cancels operations. The balancer is on, with thresholds
// so small that it splits, merges, moves and repairs too. A second space is called so seldom that its
// groups are asleep when a fault strikes. Every other round begins with the loss of a node's disk.
// Then all faults end, and these must hold:
//
//   - No node has exited by itself, and no call with time to spare has failed.
//   - Every operation ends, every replica catches up, and deposits are acknowledged again.
//   - Each acknowledged deposit is there exactly once, and each that was ErrNotApplied is absent.
//   - Each account's history is linearizable.
//   - The accounts of earlier rounds are as they were.
//   - Each shard's replicas are the same, and no node keeps a replica that it should not have.
//
// Nothing grows with a run's length: an account takes few calls, a history is dropped once it is
// checked, and the space is replaced after some rounds.
//
// A seed fixes the order of the faults. It cannot fix their timing, so unlike the simulator's it makes
// a failure likely to recur, not certain to.
package chaos
