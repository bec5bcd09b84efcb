package group

// recallCheckpoints is how many checkpoint intervals a shard that is only read keeps what it has read,
// so that the node's budget follows the keys that are wanted now.
const recallCheckpoints = 3

// recallShare is a replica's part of Env.RecalledBytes.
type recallShare struct {
	bytes int
	// since is the tick at which it began to hold any.
	since int
}

func (r *Replica) setRecalledBytes(bytes int) {
	share := &r.storage.recall
	if share.bytes == 0 {
		share.since = r.env.Ticks
	}
	r.env.RecalledBytes += bytes - share.bytes
	share.bytes = bytes
}

// expireRecall needs the baton.
func (r *Replica) expireRecall() {
	if share := r.storage.recall; share.bytes > 0 && (r.raft.Asleep() || r.env.Ticks-share.since > recallCheckpoints*r.env.CheckpointTicks) {
		r.shard.Forget()
		r.setRecalledBytes(0)
	}
}
