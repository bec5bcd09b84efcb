package main

func recoveryMutants() []mutant {
	return []mutant{
		{
			name: "recover-a-frozen-shard-from-its-unsplit-parent", file: "internal/recovery/cover.go",
			old:    " && g.frozenOn(left.replicas[0].holder)",
			new:    "",
			checks: []check{{"internal/recovery", "^TestPlanCovers"}},
		},
		{
			// Rule: A client uses one cluster, and no node that it knows a recovery to have left behind.
			name: "client-uses-a-lost-node", file: "client/history.go",
			old:    "case h.bans(p.id()) || behind:",
			new:    "case h.bans(p.id()) && !behind:",
			checks: []check{{"client", "^TestLostNodes"}},
		},
		{
			// Rule: A client uses one cluster, and no node that it knows a recovery to have left behind.
			name: "client-stays-with-lost-nodes", file: "client/directory.go",
			old:    "d.dropLost()\n\t\td.recoveries.Add(1)",
			checks: []check{{"client", "^TestConnectedClientLeaves"}},
		},
		{
			name: "recover-without-raising-revisions", file: "internal/apply/replay.go",
			old:    "max(meta.Revision, r.meta.Revision)",
			new:    "r.meta.Revision",
			checks: []check{story("RecoveryKeepsWhatTheSurvivorHad")},
		},
		{
			name: "recover-a-frozen-shard-without-its-merge", file: "internal/recovery/cover.go",
			old:    "left != nil && left.best(p) == left.replicas[0]",
			new:    "left != nil && left.best(p) == nil",
			checks: []check{story("RecoveryFollowsAMerge")},
		},
		{
			name: "recover-from-the-older-of-two-owners", file: "internal/recovery/cover.go",
			old:    "r.stored.Newer(latest[i].stored)",
			new:    "latest[i].stored.Newer(r.stored)",
			checks: []check{story("RecoveryTrimsAParent")},
		},
	}
}
