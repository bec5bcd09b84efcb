package main

func schemaMutants() []mutant {
	return []mutant{
		{
			// Rule: A leader evaluates nothing until its schema is on record, and a build that would misread the record
			// parks.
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
			checks: []check{story("RenamingFollowerParksAtARestore")},
		},
		{
			// Rule: A leader evaluates nothing until its schema is on record, and a build that would misread the record
			// parks.
			name: "leader-evaluates-before-its-schema-is-recorded", file: "group/propose.go",
			old:    "if r.awaitsSchema() ||",
			new:    "if r.awaitsSchema() && r.seen.Established ||",
			checks: []check{story("LeaderRecordsItsSchema")},
		},
		{
			name: "refused-build-records-its-schema-elsewhere", file: "group/schema.go",
			old:    "case other != nil:",
			new:    "case other == r:",
			checks: []check{story("RefusedBuildLeavesItsSchema")},
		},
		{
			name: "merge-forgets-the-right-schema", file: "internal/apply/merge.go",
			old:    "m.takeInKeys(other.Schema)",
			new:    `m.takeInKeys("")`,
			checks: []check{story("SplitAndMergeKeepTheRecorded")},
		},
		{
			name: "merge-keeps-a-blank-halfs-schema", file: "internal/apply/merge.go",
			old:    "if !other.Blank {",
			new:    "if !other.Blank || !m.Blank {",
			checks: []check{{"internal/apply", "^TestMergeKeepsTheSchemas"}},
		},
		{
			// Rule: A shard that has never stored a key refuses no build. Once it has one, a build that would misread
			// it runs no handler.
			name: "blank-shard-refuses-a-build", file: "internal/host/lifecycle.go",
			old:    "first.Blank = first.RunsOnce()",
			new:    "",
			checks: []check{story("BlankShardTakes")},
		},
		{
			name: "blank-shard-keeps-an-earlier-leaders-schema", file: "internal/apply/schema.go",
			old:    "m.Schema = m.StoredSchema().With(build)",
			new:    "m.Schema = m.Schema.With(build)",
			checks: []check{story("BlankShardTakes")},
		},
		{
			name: "shard-stays-blank-with-a-key", file: "internal/apply/delta.go",
			old:    "t.shard.meta.Blank = false",
			new:    "",
			checks: []check{story("RenamingBuildIsRefused")},
		},
		{
			// Rule: A shard that has never stored a key refuses no build. Once it has one, a build that would misread
			// it runs no handler.
			name: "refused-build-reads-the-first-key", file: "group/apply.go",
			old:    "run.Misread = r.schema.foreseen",
			new:    "",
			checks: []check{story("RenamingFollowerAnswersNothing")},
		},
		{
			name: "backup-leaves-out-the-schema", file: "snapshot/batches.go",
			old:    "extent.Schemas = state.GetSchemas()",
			new:    "",
			checks: []check{story("RestoreIntoARenamingBuild")},
		},
		{
			// Rule: A backup carries its shards' schemas, and no build that would misread them restores it.
			name: "restore-begins-under-a-renaming-build", file: "shardctl/restore.go",
			old:    "cmp.Or(refused, c.checkSchemas(b))",
			new:    "cmp.Or(refused)",
			checks: []check{story("RestoreIntoARenamingBuild")},
		},
		{
			name: "renaming-leader-takes-a-load", file: "group/restore.go",
			old:    "case unfit != nil:",
			new:    "case unfit != nil && at.Whole:",
			checks: []check{story("RenamingLeaderRefuses")},
		},
		{
			// Rule: A backup carries its shards' schemas, and no build that would misread them restores it.
			name: "restore-drops-the-schema", file: "internal/host/backup.go",
			old:    "Schemas: request.GetBatch().GetSchemas(),",
			new:    "",
			checks: []check{{"tests/compat", "^TestBackupCarriesItsSchema"}},
		},
		{
			name: "set-drops-unknown-members", file: "machine/value.go",
			old:    "data = c.codec.keepUnknown(old, data)",
			new:    "_ = old",
			checks: []check{story("OlderBuildKeepsAMember"), {"machine", "^TestSetKeepsUnknown"}},
		},
	}
}
