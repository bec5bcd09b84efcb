package main

func divergenceMutants() []mutant {
	return []mutant{
		{
			name: "digest-lost-in-a-restart", file: "internal/apply/meta.go",
			old:    "Digest(p.GetDigest())",
			new:    "0",
			checks: []check{story("OddFollowerParks")},
		},
		{
			name: "leader-is-always-right", file: "group/divergence/verdict.go",
			old:    "if p.majorityHas(l, l.Meta.Digest) {",
			new:    "if true {",
			checks: []check{story("OddLeaderHandsOver")},
		},
		{
			name: "disputed-state-is-copied", file: "group/rebuild.go",
			old:    "r.checkpoints.saved.Divergence == nil && ",
			checks: []check{story("DisputedLeaderGainsNoMajority")},
		},
	}
}
