// Package changes keeps a shard's part of the change feed, and answers its readers.
//
// Each write that a shard applies adds one change to its Tail, in memory. Checkpoints store the changes by bucket of
// time, position and revision. The Ledger, which is replicated state, says which buckets hold which revisions, and which
// revisions are gone. A reader says for each span up to which revision it has read, and is moved on from the stored
// buckets and then from the tail. Its request is then held until there is another change.
//
// Since a stored change does not name its shard, a split moves none. A snapshot takes one range from each bucket, and
// expiry deletes whole buckets. Even a deposed leader has only committed changes, so giving them to a reader needs no
// round trip between nodes.
//
// What always holds:
//
//   - At one position, revisions and buckets never go back, through splits, merges and recoveries.
//   - Every change up to Tail.from is in the state DB or has expired, and every later one is in the tail.
//   - A reader is moved past a revision only if it has been given every change up to it. If one of those may be gone, or
//     the reader may have seen one that a recovery lost, it is refused.
//   - A shard keeps nothing for a reader.
package changes
