package main

// progressMutants are bugs that random seeds once found, most of them work that never ended. What a seed
// draws changes with the code, so each is held by a directed test.
func progressMutants() []mutant {
	return []mutant{
		{
			name: "remove-a-node-that-a-space-needs", file: "shardctl/drain.go",
			old:    "checkSpare(e.View, row.GetNode()); refused != nil",
			new:    "checkSpare(e.View, row.GetNode()); false",
			checks: []check{{"shardctl", "^TestANodeThatASpaceWillNeed"}},
		},
		{
			name: "impossible-drain-goes-on", file: "shardctl/drain.go",
			old:    "r.recheck(row); refused != nil",
			new:    "r.recheck(row); false",
			checks: []check{{"shardctl", "^TestDrainThatHasBecomeImpossible"}},
		},
		{
			name: "move-waits-for-a-deaf-node", file: "shardctl/move.go",
			old:    "return r.Answers(s, id)",
			new:    "return r.Alive(id)",
			checks: []check{story("MoveToNodesThatCanSendButNotReceive")},
		},
		{
			name: "upgrade-waits-for-a-deaf-node", file: "shardctl/upgrade.go",
			old:    "r.Answers(s, m.Node)",
			new:    "r.Alive(m.Node)",
			checks: []check{story("UpgradePassesANodeThatCanSend")},
		},
		{
			name: "candidate-outranks-a-leader", file: "group/report.go",
			old:    "uint64(r.stats.ledIn)",
			new:    "uint64(r.seen.Term)",
			checks: []check{story("CandidateThatIsCutOff")},
		},
		{
			name: "earlier-process-outranks-a-leader", file: "shardctl/observe/reports.go",
			old:    " || sender != nil && sender.boot == batch.GetBoot()",
			checks: []check{{"shardctl", "^TestClaimOutranksAnEarlierProcess"}},
		},
		{
			name: "forget-a-spared-replica-that-thaws", file: "internal/host/replicas.go",
			old:    "if s.spared {",
			new:    "if s.FrozenFor() != 0 {",
			checks: []check{story("SparedReplicaIsDeletedEvenIfItThaws")},
		},
		{
			name: "blame-a-call-for-its-neighbour", file: "internal/route/receipt.go",
			old:    `refusal.New(refusal.Unavailable, "%s turned a batch away for another call's sake", p.node)`,
			new:    "why",
			checks: []check{{"internal/route", "^TestRefusalOfAnAbandonedCall"}},
		},
	}
}
