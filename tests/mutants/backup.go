package main

// backupMutants break backups and restores.
func backupMutants() []mutant {
	return []mutant{
		{
			name: "backup-repeats-merged-keys", file: "snapshot/batches.go",
			old:    "b.position < b.from",
			new:    "false",
			checks: []check{story("BackupWalks")},
		},
		{
			name: "restore-shows-a-partial-space", file: "shardctl/restore.go",
			old:    "return loading.GetWhole()",
			new:    "return loading != nil",
			checks: []check{story("RestoreShowsNothing")},
		},
		{
			name: "restore-lowers-revisions", file: "internal/apply/restore.go",
			old:    "m.Revision = max(m.Revision, base.Revision(load.GetRevision()))",
			new:    "",
			checks: []check{story("RestoreShowsNothing")},
		},
	}
}
