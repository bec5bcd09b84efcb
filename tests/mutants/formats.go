package main

func formatMutants() []mutant {
	return []mutant{
		{
			name: "raise-past-an-old-build", file: "shardctl/layout/clusterversion.go",
			old:    "if ClusterVersionOf(node) < version {",
			new:    "if false {",
			checks: []check{story("ClusterVersionRises")},
		},
		{
			name: "forget-the-hold", file: "shardctl/layout/clusterversion.go",
			old:    "return l.machines[MachineName].GetHeld()",
			new:    "return false",
			checks: []check{story("HoldOutlasts")},
		},
		{
			name: "switch-format-uncompared", file: "group/upgrade.go",
			old:    "!r.leader.poll.Agreed(r.asLeader())",
			new:    "false",
			checks: []check{story("FormatWaitsUntil")},
		},
		{
			name: "new-rules-in-the-old-format", file: "internal/apply/commands.go",
			old:    "if m.Format < base.ClusterV2 {",
			new:    "if false {",
			checks: []check{{"internal/apply", "^TestFirstFormatStill"}},
		},
	}
}
