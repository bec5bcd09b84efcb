package main

// transactionMutants break what makes a transaction atomic, isolated and sure to end.
func transactionMutants() []mutant {
	return []mutant{
		{
			// Rule: Nothing but its transaction changes a locked key, and no read misses a committed intent.
			name: "plain-write-ignores-a-lock", file: "internal/apply/locks.go",
			old:    "l.Writes || !query",
			new:    "l.Writes",
			checks: []check{applier("PlainCallsWait")},
		},
		{
			// Rule: Nothing but its transaction changes a locked key, and no read misses a committed intent.
			name: "plain-read-ignores-an-intent", file: "internal/apply/locks.go",
			old:    "l.Writes || !query",
			new:    "!query",
			checks: []check{applier("PlainCallsWait")},
		},
		{
			// Rule: Nothing but its transaction changes a locked key, and no read misses a committed intent.
			name: "scan-ignores-an-intent", file: "internal/apply/scan.go",
			old:    "found && first == span.Start",
			new:    "false",
			checks: []check{applier("PlainCallsWait")},
		},
		{
			name: "lock-shows-only-once-applied", file: "internal/apply/locks.go",
			old:    "len(t.shard.pending.locks) > 0",
			new:    "false",
			checks: []check{applier("APlainCallSeesALock")},
		},
		{
			// Rule: Locks are held until the decision.
			name: "lock-ends-before-the-decision", file: "internal/apply/locks.go",
			old:    " || decision == wire.Pending",
			checks: []check{applier("LocksAreHeld")},
		},
		{
			// Rule: Locks are held until the decision.
			name: "lock-ends-by-another-decision", file: "internal/apply/locks.go",
			old:    " || l.ID != id",
			checks: []check{applier("LocksAreHeld")},
		},
		{
			name: "abort-keeps-its-writes", file: "internal/apply/locks.go",
			old:    "if decision == wire.Committed {",
			new:    "if true {",
			checks: []check{applier("AnAbortLeaves")},
		},
		{
			// Rule: Nothing but its transaction changes a locked key, and no read misses a committed intent.
			name: "timer-fires-on-a-locked-key", file: "internal/apply/firing.go",
			old:    "l := t.lock(); l != nil",
			new:    "l := t.lock(); false",
			checks: []check{applier("ALockedKeysTimer")},
		},
		{
			// Rule: A decision never changes, and a commit whose outcome is unknown is not taken for an abort.
			name: "decision-changes", file: "internal/apply/home.go",
			old:    "\tcase !r.pending():\n\t\treturn pb.TransactionReply_KIND_EXPIRED",
			new:    "\tcase r.TransactionRecord == nil:\n\t\treturn pb.TransactionReply_KIND_EXPIRED",
			checks: []check{applier("ADecisionNever")},
		},
		{
			// Rule: A decision never changes, and a commit whose outcome is unknown is not taken for an abort.
			name: "commit-expires", file: "internal/apply/home.go",
			old:    "\tcase !r.pending():\n\t\treturn &pb",
			new:    "\tcase !r.pending() && r.expires > now:\n\t\treturn &pb",
			checks: []check{applier("ADecisionNever")},
		},
		{
			// Rule: A committed record outlives all its intents.
			name: "record-goes-before-its-intents", file: "internal/apply/home.go",
			old:    "len(r.GetKeys()) == 0",
			new:    "true",
			checks: []check{applier("ATransactionSeesItsOwn")},
		},
		{
			name: "no-record-means-committed", file: "internal/apply/home.go",
			old:    "== nil:\n\t\treturn &pb.ErrandResult{Decision: wire.Aborted}",
			new:    "== nil:\n\t\treturn &pb.ErrandResult{Decision: wire.Committed}",
			checks: []check{applier("AfterItsRecordIsDeleted")},
		},
		{
			name: "lease-never-ends", file: "internal/apply/home.go",
			old:    "\tcase r.expires <= now:\n",
			new:    "\tcase false:\n",
			checks: []check{applier("ALeaseEnds")},
		},
		{
			name: "home-is-locked-with-no-record", file: "internal/apply/transaction.go",
			old:    "lock.Home == own || ",
			checks: []check{applier("NoLockIsTaken")},
		},
		{
			// Rule: Nothing but its transaction changes a locked key, and no read misses a committed intent.
			name: "scan-passes-over-a-lock-from-a-merge", file: "internal/apply/agenda/transactions.go",
			old:    "(position != span.Start || l.Taken <= takenBy)",
			new:    "l.Taken <= takenBy",
			checks: []check{applier("AScanThatAMergeOvertakes")},
		},
		{
			name: "younger-transaction-waits", file: "internal/apply/transaction.go",
			old:    "!first && !older(wanted, &held.Lock)",
			new:    "false",
			checks: []check{applier("OnlyAnOlder")},
		},
		{
			name: "transaction-waits-for-any-holder", file: "internal/apply/watch.go",
			old:    "watched == Held && !bytes",
			new:    "watched == NotOwned && !bytes",
			checks: []check{applier("ATransactionWaitsOnlyFor")},
		},
		{
			name: "freed-key-goes-to-a-newcomer", file: "internal/apply/lines.go",
			old:    "len(l.ages) > 0 && l.ages[0] < age",
			new:    "false",
			checks: []check{applier("AFreedKey")},
		},
		{
			// Rule: A decision never changes, and a commit whose outcome is unknown is not taken for an abort.
			name: "commit-in-doubt-runs-again", file: "internal/txn/end.go",
			old:    "a.tell(err == nil && kind != pb.TransactionReply_KIND_DONE, err)",
			new:    "a.tell(kind != pb.TransactionReply_KIND_DONE, err)",
			checks: []check{story("ACommitWhoseReplyIsLost")},
		},
		{
			// Rule: A committed record outlives all its intents.
			name: "drop-passes-over-an-awaited-home", file: "shardctl/seal.go",
			old:    "r.Ticks-r.awaitedAt < patience",
			new:    "false",
			checks: []check{story("ADropWaitsForALock")},
		},
		{
			// Rule: Nothing but its transaction changes a locked key, and no read misses a committed intent.
			name: "lagging-leader-logs-commands-after-locks", file: "group/propose.go",
			old:    " && !r.mayHaveUpgraded()",
			checks: []check{story("ANewLeaderThatHasYetToApply")},
		},
		{
			name: "waiting-scans-keep-a-commit-out", file: "group/replies.go",
			old:    "q.aside = true",
			checks: []check{story("ScansThatWaitForALock")},
		},
		{
			name: "held-report-is-never-sent", file: "internal/courier/courier.go",
			old:    "if r.reportHeld {",
			new:    "if false {",
			checks: []check{story("AHomeThatSplitsMergesOrMoves"), seeds()},
		},
	}
}
