package main

func formatMutants() []mutant {
	return []mutant{
		{
			// Rule: The cluster version rises only when every member can run it, and not by itself while it is held.
			name: "raise-past-an-old-build", file: "shardctl/layout/clusterversion.go",
			old:    "if ClusterVersionOf(node) < version {",
			new:    "if false {",
			checks: []check{story("ClusterVersionRises")},
		},
		{
			// Rule: The cluster version rises only when every member can run it, and not by itself while it is held.
			name: "forget-the-hold", file: "shardctl/layout/clusterversion.go",
			old:    "return l.machines[MachineName].GetHeld()",
			new:    "return false",
			checks: []check{story("HoldOutlasts")},
		},
		{
			// Rule: A shard changes its format only once its replicas have been found equal.
			name: "switch-format-uncompared", file: "group/upgrade.go",
			old:    "!r.leader.poll.Agreed(r.asLeader())",
			new:    "false",
			checks: []check{story("FormatWaitsUntil")},
		},
		{
			// Rule: Until then a shard applies entries as the last release does.
			name: "new-rules-in-the-old-format", file: "internal/apply/commands.go",
			old:    "if m.Format < base.ClusterV2 {",
			new:    "if false {",
			checks: []check{{"internal/apply", "^TestFirstFormatStill"}},
		},
	}
}
