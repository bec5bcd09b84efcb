package main

func shardMutants() []mutant {
	return []mutant{
		{
			name: "snapshot-skips-a-logged-split", file: "group/snapshot.go",
			old:    " && !r.splitsFirst(offer)",
			new:    "",
			checks: []check{story("ReplicaThatLoggedASplit")},
		},
		{
			// Rule: A snapshot is installed after the log is synced, and acknowledged only after the log is reset.
			name: "ingest-before-the-log-is-durable", file: "group/snapshot.go",
			old:    "!in.keepsLog && !r.raft.Durable() || ",
			checks: []check{story("SnapshotIsNotIngestedUntil")},
		},
		{
			name: "read-cache-outlives-a-checkpoint", file: "internal/apply/checkpoint.go",
			old:    "s.reads = cache.Reads{}",
			new:    "",
			checks: []check{seeds(), {"internal/apply", "^TestWhatQueriesKeep"}},
		},
		{
			// Rule: A log is truncated only up to a stored checkpoint.
			name: "truncate-past-checkpoint", file: "group/truncate.go",
			old:    "r.raft.Status(), r.checkpoints.saved.Applied.Index",
			new:    "r.raft.Status(), r.meta.Applied.Index",
			checks: []check{seeds()},
		},
		{
			// Rule: Ownership is checked when a command is run or a read answered. A frozen shard owns nothing.
			name: "skip-ownership-check", file: "internal/apply/commands.go",
			old:    "if !t.begin(call.Key) {",
			new:    "if t.begin(call.Key); false {",
			checks: []check{story("RetryGetsTheFirstResult"), seeds()},
		},
		{
			// Rule: Ownership is checked when a command is run or a read answered. A frozen shard owns nothing.
			name: "read-skips-ownership-check", file: "internal/apply/query.go",
			old:    "case !t.begin(call.Key):",
			new:    "case !t.begin(call.Key) && false:",
			checks: []check{story("ReadHeldAcrossASplit")},
		},
		{
			// Rule: The read waits until that index is applied.
			name: "read-before-apply", file: "group/replica.go",
			old:    "r.reads.confirm(state.Index,",
			new:    "r.reads.confirm(0,",
			checks: []check{seeds()},
		},
		{
			// Rule: Replicas on a node never overlap. A snapshot reserves its span first, and may cover only replicas
			// that its shard has merged away.
			name: "snapshot-overlaps-a-replica", file: "internal/host/snapshots.go",
			old:    "return !o.AbsorbedBy(d) })",
			new:    "return false })",
			checks: []check{story("SnapshotsOfAParentAndItsChild")},
		},
		{
			name: "truncate-while-right-half-has-one-copy", file: "group/truncate.go",
			old:    "if r.rightHalfIsFrail() {",
			new:    "if false {",
			checks: []check{story("ParentKeepsItsLog")},
		},
		{
			// Rule: A deleted replica leaves a tombstone, so that late messages cannot bring it back.
			name: "ignore-tombstones", file: "internal/host/lifecycle.go",
			old:    " || self.Replica < h.replicas.tombstones[id]",
			checks: []check{{"internal/host", "^TestStoredTombstoneKeepsOut"}},
		},
		{
			// Rule: A replica whose build lacks a logged command parks, and does not skip it.
			name: "skip-an-unknown-command", file: "internal/apply/commands.go",
			old:    "return answers, unusable(err)\n\t}\n\tif err := s.revive",
			new:    "return Answers{}, nil\n\t}\n\tif err := s.revive",
			checks: []check{story("CommandThatOnlyOneBuildHas")},
		},
		{
			name: "promote-a-parked-learner", file: "group/members.go",
			old:    "p.Active && !p.Passive",
			new:    "p.Active",
			checks: []check{story("MoveOntoAParkedReplica")},
		},
	}
}
