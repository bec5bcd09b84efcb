package main

func schemaMutants() []mutant {
	return []mutant{
		{
			name: "rename-passes-for-an-older-build", file: "internal/schema/check.go",
			old:    "len(added) > 0 && len(lacked) > 0",
			new:    "len(added) > 0 && len(lacked) > len(added)",
			checks: []check{story("RenamingBuildIsRefused")},
		},
		{
			name: "schema-is-forgotten-at-a-restart", file: "internal/apply/meta.go",
			old:    "schema.Record(p.GetSchemas())",
			new:    `""`,
			checks: []check{story("RenamingBuildOnEveryNode")},
		},
		{
			name: "refused-build-runs-past-the-record", file: "group/structural.go",
			old:    "r.judgeBuild(); problem != \"\"",
			new:    "r.judgeBuild(); problem != \"\" && r.schema.misread == \"\"",
			checks: []check{story("RenamingBuildThatMissedTheRecord")},
		},
		{
			name: "leader-evaluates-before-its-schema-is-recorded", file: "group/propose.go",
			old:    "if r.awaitsSchema() {",
			new:    "if r.awaitsSchema() && r.seen.Established {",
			checks: []check{story("LeaderRecordsItsSchema")},
		},
		{
			name: "refused-build-records-its-schema-elsewhere", file: "group/schema.go",
			old:    "case other != nil:",
			new:    "case other == r:",
			checks: []check{story("RefusedBuildLeavesItsSchema")},
		},
		{
			name: "merge-forgets-the-right-schema", file: "internal/apply/structural.go",
			old:    "s.meta.Schema.Union(local.Frozen.meta.Schema)",
			new:    "s.meta.Schema",
			checks: []check{story("SplitAndMergeKeepTheRecorded")},
		},
		{
			name: "set-drops-unknown-members", file: "machine/value.go",
			old:    "data = c.codec.keepUnknown(old, data)",
			new:    "_ = old",
			checks: []check{story("OlderBuildKeepsAMember"), {"machine", "^TestSetKeepsUnknown"}},
		},
	}
}
