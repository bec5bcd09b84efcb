// Package chaos runs real shardd processes under load and faults, and checks what their clients saw.
//
// A run is a series of rounds. In each, callers deposit and read while the nemesis injects faults and
// an operator splits, moves and transfers shards. Then all faults end, and these must hold:
//
//   - No node has exited by itself, and no call with time to spare has failed.
//   - Every operation ends, every replica catches up, and deposits are acknowledged again.
//   - Each acknowledged deposit is there exactly once, and each that was ErrNotApplied is absent.
//   - Each account's history is linearizable.
//   - The accounts of earlier rounds are as they were.
//
// Nothing grows with a run's length: an account takes few calls, a history is dropped once it is
// checked, and the space is replaced after some rounds.
//
// A seed fixes the order of the faults. It cannot fix their timing, so unlike the simulator's it makes
// a failure likely to recur, not certain to.
package chaos
