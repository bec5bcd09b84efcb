package main

func fsmMutants() []mutant {
	everyStep := check{"internal/apply", "^TestFSMIsTheSameAtEveryStep"}
	return []mutant{
		{
			name: "fsm-serves-after-a-panic", file: "internal/apply/fsm.go",
			old:    "s.Evict()\n\t\tt.evicted = true",
			new:    "t.evicted = true",
			checks: []check{story("FSMRunsEachCommandOnce")},
		},
		{
			name: "fsm-replays-a-stored-command-twice", file: "internal/apply/fsm.go",
			old:    "revision <= r.reached",
			new:    "revision < r.reached",
			checks: []check{everyStep},
		},
		{
			name: "fsm-image-takes-the-next-command", file: "internal/storage/statedb/journal.go",
			old:    "JournalField(asOf+1)",
			new:    "JournalField(asOf+2)",
			checks: []check{everyStep},
		},
		{
			name: "fsm-image-outlives-its-replica", file: "group/removal.go",
			old:    "r.dropCompaction()",
			checks: []check{story("FSMImageIsDropped")},
		},
		{
			name: "fsm-is-split-by-the-balancer", file: "shardctl/layout/settings.go",
			old:    "row == nil || row.GetSpace().GetFsm()",
			new:    "row == nil",
			checks: []check{story("BalancerLeavesAnFSM")},
		},
	}
}
