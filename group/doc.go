// Package group makes one replica's decisions: what to propose, when a read may be answered, when to
// apply, checkpoint and truncate, and how to split, merge, move, sleep and go away.
//
// It does no I/O. Events come in as method calls, and effects go to the Outbox that all of a node's
// replicas share. What concerns more than one replica is the host's business.
//
// A Replica is made of parts. Each part is a type that owns its state, is told what it needs to know,
// and returns what it has decided. The methods of Replica only pass things between the parts, the Raft
// core and the Outbox.
//
//	life             which stage the replica is in, and who holds its applied state
//	replies          the requests that are owed a receipt
//	proposalQueue    commands, before and after they enter the log
//	deltaChain       the deltas that a leader has proposed and not yet applied
//	readQueue        reads, until they are confirmed and their entries are applied
//	watch.Table      calls that wait for a key to change
//	shardClock       the shard's time
//	checkpoints      what the state DB holds, and when to store more
//	memoryUse        the replica's shares of the node's budgets
//	pins             views of the state that wait for a backup or a comparison
//	errands          what a leader has to do on other shards, for messages and transactions
//	members          what a leader knows of the other replicas
//	fastElection     early campaigns, when the leader is known to be gone
//	learnerThrottle  holding commands back until a move's learners catch up
//	mergeDriver      the left leader's next step in a merge
//	stats            what the controller is told, with load.Meter
//	divergence.Poll  comparing the replicas' digests, with divergence.Witness
//
// These always hold:
//   - Every parcel that is submitted gets exactly one receipt. A watch that is held gets one more.
//   - The applied state is held by the replica or by one job, never by both.
//   - A replica has at most one change on its way to the state DB.
//   - The log is truncated only up to what the state DB holds.
//   - A split, merge, creation, snapshot or removal shows outside the replica only once it is durable.
//
// Start at life.go, and then read Replica.Flush in replica.go, which takes every step in its order.
package group
