package main

func upgradeMutants() []mutant {
	return []mutant{
		{
			name: "new-operation-runs-before-its-version", file: "group/upgrade.go",
			old:    ".Needs(name) > m.Version",
			new:    ".Needs(name) > e.Machines[m.Space.Machine].Version()",
			checks: []check{story("NewOperationIsRefusedUntil")},
		},
		{
			name: "old-build-runs-past-an-upgrade", file: "group/structural.go",
			old:    "r.park(problem)",
			checks: []check{story("OldBuildThatReturnsParks")},
		},
		{
			name: "merge-keeps-the-lower-version", file: "internal/apply/merge.go",
			old:    "m.Version = max(m.Version, other.Version)",
			checks: []check{story("MergeInAnUpgrade")},
		},
		{
			name: "planner-ignores-versions", file: "shardctl/survey.go",
			old:    "v.Layout.Runnable(row.GetNode())",
			new:    "row.GetNode().GetMachines()",
			checks: []check{story("NoReplicaIsPlacedWhere")},
		},
	}
}
