// Package chaos runs real shardd processes under load and faults, and checks what their clients saw.
//
// A run is a series of rounds. In each, callers deposit and read while the nemesis injects faults and
// an operator reshapes shards, drains nodes and cancels operations. The balancer is on, with thresholds
// so small that it splits, merges, moves and repairs too. A second space is called so seldom that its
// groups are asleep when a fault strikes. Every other round begins with the loss of a node's disk.
// Most clients' clocks are wrong.
//
// Before its faults, a round has slips, which are the faults of people: a node on a directory that is
// missing, another's or out of date, namesakes at other addresses, a wrong clock at boot, and a space that
// is dropped and made again. The same nodes must be members after each. A mixed run has the steps of an
// upgrade in their place, and nodes that restart with either build, until the cluster version is raised.
//
// When all faults have ended, these must hold:
//
//   - No node has exited by itself, and no call with time to spare has failed.
//   - Every operation ends, every replica catches up, and deposits are acknowledged again.
//   - Each acknowledged deposit is there exactly once, and each that was ErrNotApplied is absent.
//   - Each account's history is linearizable.
//   - The accounts of earlier rounds are as they were.
//   - No key has run out early, and keys still run out.
//   - Each shard's replicas are the same, and no node keeps a replica that it should not have.
//
// A bank run has another load under the same faults. In each round, tellers move cash by transactions and
// pay by messages between the accounts of two spaces, beside plain calls, audits and backups. These must hold:
//
//   - The cash adds up in every audit, and every payment arrives or comes back once, in order for its pair.
//   - Each backup, once restored, adds up and delivers the payments that were under way.
//   - The history is strictly serializable, with each backup as one read of every account.
//
// Nothing grows with a run's length: an account takes few calls, a history is dropped once it is
// checked, and the space is replaced after some rounds.
//
// A seed fixes the order of the faults. It cannot fix their timing, so unlike the simulator's it makes
// a failure likely to recur, not certain to.
package chaos
