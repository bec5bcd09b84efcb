package main

func memoryMutants() []mutant {
	cached := check{"internal/apply", "^TestWhatIsInMemoryChangesNoOutcome$"}
	return []mutant{
		{
			name: "evaluate-past-the-budget", file: "internal/job/evaluate.go",
			old: "return b.Used() >= b.Limit", new: "return false",
			checks: []check{story("MemoryHoldsUnderLargeEffects")},
		},
		{
			name: "apply-past-the-budget", file: "group/memory.go",
			old:    "e.DirtyBytes > e.MaxDirtyBytes || ",
			checks: []check{story("MemoryHoldsUnderLargeEffects")},
		},
		{
			name: "append-to-a-full-node", file: "internal/raft/follower.go",
			old:    " || r.opts.Full && !r.small(fresh)",
			checks: []check{story("MemoryHoldsUnderLargeEffects")},
		},
		{
			name: "cache-entries-for-every-shard", file: "group/memory.go",
			old: "min(env.CacheBytes, env.NodeCacheBytes-(env.totals.entries-u.entries))", new: "env.CacheBytes",
			checks: []check{story("MemoryHoldsForAFollowerThatAcknowledgesNothing")},
		},
		{
			name: "keep-stored-results-in-memory", file: "internal/apply/storedrecords.go",
			old:    "\t\tr.dropResults()\n",
			checks: []check{story("MemoryHoldsTheResults")},
		},
		{
			name: "keep-every-record-in-memory", file: "internal/apply/tidy.go",
			old:    "s.records.shed()",
			checks: []check{story("MemoryHoldsTheRecordsAndTimers")},
		},
		{
			name: "keep-every-timer-in-memory", file: "internal/apply/tidy.go",
			old:    "s.shedTimers()",
			checks: []check{story("MemoryHoldsTheRecordsAndTimers")},
		},
		{
			name: "replay-without-bound", file: "group/memory.go",
			old: "setShare(&u.replay, &env.totals.replay, replay)", new: "_ = replay",
			checks: []check{story("MemoryHoldsWhatARestartReplays")},
		},
		{
			name: "ignore-a-release", file: "internal/apply/storedrecords.go",
			old: "return m.Format >= base.ClusterV2 && !m.Frozen()", new: "return false",
			checks: []check{story("MemoryOfRepliesIsFreed")},
		},
		{
			// Rule: A record that is not in memory is looked for in the state DB.
			name: "take-an-absent-record-for-none", file: "internal/apply/storedrecords.go",
			old: "r != nil || !rs.absent.any || rs.changed(client)", new: "true",
			checks: []check{cached},
		},
		{
			name: "expire-past-an-absent-record", file: "internal/apply/records.go",
			old: "(rs.absent.bornFrom < m.Horizon || rs.bytes > maxRecordsBytes)", new: "rs.bytes > maxRecordsBytes",
			checks: []check{cached},
		},
		{
			name: "fire-past-an-absent-timer", file: "internal/apply/timers.go",
			old: "ts.absent.any && !dueBefore(t, ts.absent.from)", new: "false",
			checks: []check{cached},
		},
	}
}
