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
			name: "truncate-past-checkpoint", file: "group/truncate.go",
			old:    "r.raft.Status(), r.checkpoints.saved.Applied.Index",
			new:    "r.raft.Status(), r.meta.Applied.Index",
			checks: []check{seeds()},
		},
		{
			name: "skip-ownership-check", file: "internal/apply/commands.go",
			old:    "if !t.begin(call.Key) {",
			new:    "if t.begin(call.Key); false {",
			checks: []check{story("RetryGetsTheFirstResult"), seeds()},
		},
		{
			name: "read-skips-ownership-check", file: "internal/apply/query.go",
			old:    "case !t.begin(call.Key):",
			new:    "case !t.begin(call.Key) && false:",
			checks: []check{story("ReadHeldAcrossASplit")},
		},
		{
			name: "read-before-apply", file: "group/replica.go",
			old:    "r.reads.confirm(state.Index,",
			new:    "r.reads.confirm(0,",
			checks: []check{seeds()},
		},
		{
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
			name: "ignore-tombstones", file: "internal/host/lifecycle.go",
			old:    " || self.Replica < h.replicas.tombstones[id]",
			checks: []check{story("OldMessagesOfAReplica")},
		},
		{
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
