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
			name: "leader-is-always-right", file: "group/divergence.go",
			old:    "if r.majorityHas(r.meta.Digest) {",
			new:    "if true {",
			checks: []check{story("OddLeaderHandsOver")},
		},
		{
			name: "disputed-state-is-copied", file: "group/rebuild.go",
			old:    "r.storage.saved.Divergence == nil && !r.inquiring()",
			new:    "!r.inquiring()",
			checks: []check{story("DisputedLeaderGainsNoMajority")},
		},
	}
}
