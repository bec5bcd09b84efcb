// Package agenda is a shard's index of what it has yet to settle with other keys: its locks, the transactions whose
// home it holds, and its outboxes. It lets a plain call see at a glance that its key is free, and it tells a leader
// which errands are due. An errand is a call on some other key, followed by a report to one of the shard's own.
//
// An agenda follows the applied key records and is never stored, so a replica can drop it and read it again. It does
// no I/O. These always hold:
//
//   - An errand rests on applied state alone, so it says nothing that a later leader could contradict.
//   - Each lock, record and pair of keys has at most one errand out, and is tried again for as long as it exists.
//   - A delivery starts at the oldest message of its pair, and skips none.
package agenda
