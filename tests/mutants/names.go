package main

func nameMutants() []mutant {
	return []mutant{
		{
			name: "namesake-takes-over-during-a-restart", file: "shardctl/observe/names.go",
			old:    "node.GetAddress() != holder.GetAddress() && ",
			new:    "false && ",
			checks: []check{story("NamesakeDuringARestart")},
		},
		{
			name: "needed-node-loses-its-name", file: "shardctl/observe/names.go",
			old:    `needed != "" {`,
			new:    `needed != "" && false {`,
			checks: []check{story("MissedMountsOnAShardsMajority")},
		},
		{
			name: "displaced-node-never-returns", file: "shardctl/admissions.go",
			old:    "recorded.GetRemoved() || current",
			new:    "recorded.GetRetired() || current",
			checks: []check{story("MissedMountsOneAfterAnother")},
		},
		{
			name: "two-nodes-on-probation", file: "shardctl/observe/names.go",
			old:    " && !ns.outwaited(node)",
			new:    " && false",
			checks: []check{story("MissedMountsOneAfterAnother")},
		},
		{
			name: "only-copy-on-probation", file: "shardctl/observe/placement.go",
			old:    "return n.id == probation",
			new:    "return n.id == probation && false",
			checks: []check{story("MissedMountIsGivenNoShardsOnlyCopy")},
		},
		{
			name: "displaced-node-deletes-early", file: "internal/host/lifecycle.go",
			old:    "case h.control.KeepsFormerReplica(d):",
			new:    "case false:",
			checks: []check{story("DisplacedNodeKeepsItsReplica")},
		},
	}
}
