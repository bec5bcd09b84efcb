// Package raft is the consensus core: one replica of one group, as the Raft paper and Ongaro's
// thesis describe it, with pre-vote, check-quorum, learners, joint consensus, leadership transfer,
// snapshots, ReadIndex and leases.
//
// It starts no goroutine and touches no clock, socket or file, and it is not safe for concurrent
// use. Events go in through [Raft.Tick], [Raft.Step], [Raft.Propose] and their like; effects come
// out of [Raft.Ready]. The caller sends the messages at once, makes the writes in order and reports
// them to [Raft.Synced], and applies what [Raft.Applicable] returns.
//
// What always holds:
//
//   - No message leaves before the term and vote that it was made under are durable.
//   - An entry counts towards a commit, on a leader or a follower, only once it is synced there.
//   - Nothing is applied unless it is both committed and synced here.
//   - The configuration in force is the last one in the log, committed or not.
//   - A slice of entries that has been handed out never changes, so other goroutines may read it.
//   - No message causes a panic. A caller that breaks a method's stated condition does.
//
// Start at raft.go, which takes events in, and ready.go, which holds the order of writes, syncs and
// sends. The rest follows the paper and the thesis:
//
//	election.go                           terms, pre-votes, votes, check-quorum
//	replication.go, progress.go           the leader's side of appends
//	follower.go                           the follower's side
//	commit.go, quorum.go                  what is committed, and what may be applied
//	membership.go, transfer.go            joint consensus, and handing leadership over
//	read.go, lease.go                     reads that skip the log
//	log.go, retention.go, snapshot.go     the log in memory, its truncation, and what replaces it
//	sleep.go                              idle groups
//	entry.go, message.go, storage.go      what is logged, sent and stored
package raft
