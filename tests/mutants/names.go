package main

func nameMutants() []mutant {
	return []mutant{
		{
			// Rule: A name passes to another address only after --repair-after, and never from a node that a shard
			// needs.
			name: "namesake-takes-over-during-a-restart", file: "shardctl/observe/names.go",
			old:    "node.GetAddress() != holder.GetAddress() && ",
			new:    "false && ",
			checks: []check{story("NamesakeDuringARestart")},
		},
		{
			// Rule: A name passes to another address only after --repair-after, and never from a node that a shard
			// needs.
			name: "needed-node-loses-its-name", file: "shardctl/observe/names.go",
			old:    `needed != "" {`,
			new:    `needed != "" && false {`,
			checks: []check{story("MissedMountsOnAShardsMajority")},
		},
		{
			// Rule: A node that lost its name can take it back. Until then it keeps its copy of a shard that is down.
			name: "displaced-node-never-returns", file: "shardctl/admissions.go",
			old:    "recorded.GetRemoved() || current",
			new:    "recorded.GetRetired() || current",
			checks: []check{story("MissedMountsOneAfterAnother")},
		},
		{
			// Rule: One node at a time is on probation, and no shard is made to depend on it.
			name: "two-nodes-on-probation", file: "shardctl/observe/names.go",
			old:    " && !ns.outwaited(node)",
			new:    " && false",
			checks: []check{story("MissedMountsOneAfterAnother")},
		},
		{
			// Rule: One node at a time is on probation, and no shard is made to depend on it.
			name: "only-copy-on-probation", file: "shardctl/observe/placement.go",
			old:    "return n.id == probation",
			new:    "return n.id == probation && false",
			checks: []check{story("MissedMountIsGivenNoShardsOnlyCopy")},
		},
		{
			// Rule: A node that lost its name can take it back. Until then it keeps its copy of a shard that is down.
			name: "displaced-node-deletes-early", file: "internal/host/lifecycle.go",
			old:    "case h.control.KeepsFormerReplica(d):",
			new:    "case false:",
			checks: []check{story("DisplacedNodeKeepsItsReplica")},
		},
	}
}
