package main

// importMutants break what has each line of an import take effect once, and an export show whole transactions.
func importMutants() []mutant {
	return []mutant{
		{
			// Rule: A key runs only the lines of an import that are above its mark, which never lapses.
			name: "import-ignores-the-mark", file: "internal/apply/import.go",
			old:    "row.GetLine() <= in.mark.GetLine()",
			new:    "row.GetLine() < in.mark.GetLine()",
			checks: []check{applier("AnImportThatComesAgain"), story("ImportedLinesRunOnce")},
		},
		{
			// Rule: A key runs only the lines of an import that are above its mark, which never lapses.
			name: "import-mark-lapses", file: "internal/apply/import.go",
			old:    "Time: wire.Forever",
			new:    "Time: t.meta().Time.Add(base.IdempotencyLife)",
			checks: []check{applier("AnImportThatComesAgain")},
		},
		{
			// Rule: A key runs only the lines of an import that are above its mark, which never lapses.
			name: "import-ignores-a-lock", file: "internal/apply/import.go",
			old:    "case in.lockedOut(false):",
			new:    "case false:",
			checks: []check{applier("AnImportWaitsForALock")},
		},
		{
			// Rule: An export shows the intents of the transactions that had committed at its moment.
			name: "export-misses-a-committed-intent", file: "internal/dump/keys.go",
			old:    "&& committed[string(lock.ID.Voucher())]",
			new:    "&& false",
			checks: []check{applier("AnExportShowsWhatALockWillLeave")},
		},
		{
			// Rule: What a waiter is told of a transaction does not make an export show its intents.
			name: "export-takes-a-waiters-word", file: "internal/dump/keys.go",
			old:    "committed[string(lock.ID.Voucher())]",
			new:    "committed[string(lock.ID.Tag())]",
			checks: []check{applier("AWaiterCannotExport")},
		},
	}
}
