// Package verify compares the replicas of one shard, for "shardctl verify". Each replica gives the digests
// of its records at the same index of the log, in order, a page at a time. The caller fetches the pages.
//
// These always hold:
//   - A comparison holds one page of each replica, however large the shard is.
//   - A replica is said to differ only if a majority of all the replicas agree against it. With no such
//     majority, all that were read are disputed.
//   - A replica that could not be read to its end is never said to be the same.
package verify
