package main

// changeMutants break what has a feed give each change once, or fail by name.
func changeMutants() []mutant {
	inMemory := func(name string) check { return check{"machine/machinetest", "^Test" + name} }
	return []mutant{
		{
			name: "change-has-no-operation", file: "internal/apply/intent.go",
			old:    "t.putWrites(string(effect.Operation), ",
			new:    "t.putWrites(\"\", ",
			checks: []check{inMemory("EveryKindOfWrite")},
		},
		{
			name: "deletion-has-no-revision", file: "internal/apply/delta.go",
			old:    "t.keepChange(effect, t.writes.Revision)",
			new:    "t.keepChange(effect, map[bool]base.Revision{false: t.writes.Revision}[effect.Emptied])",
			checks: []check{inMemory("EveryKindOfWrite")},
		},
		{
			// Rule: Each change is in memory or in the state DB until it expires, and goes wherever its key goes.
			name: "checkpoint-loses-changes", file: "internal/apply/checkpoint.go",
			old:    "\tc.changes.WriteTo(batch, c.Meta.Space.ID)\n",
			checks: []check{story("AReaderKeepsItsProgress")},
		},
		{
			// Rule: Each change is in memory or in the state DB until it expires, and goes wherever its key goes.
			name: "tail-claims-what-it-has-dropped", file: "internal/apply/changes/tail.go",
			old:    "t.from = max(t.from, list[len(list)-1].revision)",
			new:    "_ = list",
			checks: []check{story("AReaderKeepsItsProgress")},
		},
		{
			name: "merged-tail-speaks-for-the-other-half", file: "internal/apply/merge.go",
			old:    "\ts.tail.StartAfter(m.Revision)\n",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			// Rule: A cursor passes a revision only once its reader has had every change up to it, each once.
			name: "full-page-skips-a-change-in-memory", file: "internal/apply/changes/pager.go",
			old:    "through = r.revision - 1",
			new:    "through = r.revision",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			// Rule: A cursor passes a revision only once its reader has had every change up to it, each once.
			name: "full-page-skips-a-stored-change", file: "internal/apply/changes/pager.go",
			old:    "min(c.Revision-1, window.Through)",
			new:    "min(c.Revision, window.Through)",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			// Rule: A cursor passes a revision only once its reader has had every change up to it, each once.
			name: "tail-repeats-changes-for-a-span-that-is-ahead", file: "internal/apply/changes/pager.go",
			old:    " && r.revision > p.progress[i].Revision",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			// Rule: A reader follows both halves of a split, and keeps their places apart after a merge.
			name: "merged-spans-share-their-buckets", file: "internal/apply/changes/pager.go",
			old:    "span, rest := p.Ledger.uniform(p.progress[i].Span), nowhere",
			new:    "span, rest := p.progress[i].Span, nowhere",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			name: "snapshot-repeats-fields-of-a-large-key", file: "internal/apply/changes/pager.go",
			old:    "if has.NextField != \"\" {",
			new:    "if false {",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			name: "snapshot-leaves-out-the-rest-of-a-large-key", file: "internal/apply/changes/pager.go",
			old:    "begun.NextField, p.full = nextField, true",
			new:    "p.full = true",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			// Rule: A cursor is refused if a change after it may be gone.
			name: "old-cursor-skips-silently", file: "internal/apply/changes/ledger.go",
			old:    "e.floor = max(e.floor, e.marks[0].revision)",
			checks: []check{inMemory("AFeedFailsByName")},
		},
		{
			// Rule: Changes are deleted on time, also after the setting has been lowered.
			name: "lowered-setting-keeps-a-long-bucket", file: "internal/apply/changes/ledger.go",
			old:    "l.open.end = min(l.open.end, end)",
			checks: []check{applier("ChangesAreDeletedOnTime")},
		},
		{
			// Rule: A bucket that expires takes no later change with it.
			name: "bucket-takes-an-expiring-name", file: "internal/apply/changes/ledger.go",
			old:    "max(l.open.end, l.open.bucket+1)",
			new:    "l.open.end",
			checks: []check{applier("ChangesAreDeletedOnTime")},
		},
		{
			// Rule: A bucket that expires takes no later change with it.
			name: "merge-reopens-a-shortened-bucket", file: "internal/apply/changes/ledger.go",
			old:    "left.open.end == left.open.bucket && right.open.end == right.open.bucket",
			new:    "true",
			checks: []check{applier("AMergeKeepsShortenedBucketsApart")},
		},
		{
			// Rule: A cursor is refused if a change after it may be gone.
			name: "cursor-skips-changes-that-were-not-kept", file: "internal/apply/changes/ledger.go",
			old:    "[]era{{span: span, floor: revision}}",
			new:    "[]era{{span: span}}",
			checks: []check{applier("AFeedFollowsItsModel")},
		},
		{
			name: "merge-makes-a-quiet-cursor-too-old", file: "internal/apply/changes/ledger.go",
			old:    "e.floor > p.Revision && e.span.Overlaps(p.Span)",
			new:    "e.floor > p.Revision",
			checks: []check{story("AnIdleReadersCursor")},
		},
		{
			// Rule: A cursor is refused if it is another space's, or may have seen a write that a recovery lost.
			name: "cursor-of-another-space-is-taken", file: "internal/apply/changes/answer.go",
			old:    "wire.History(ask.GetHistory()) != s.Ledger.History",
			new:    "false",
			checks: []check{story("ACursorFromBeforeARestore")},
		},
		{
			// Rule: A cursor is refused if it is another space's, or may have seen a write that a recovery lost.
			name: "cursor-that-saw-lost-writes-is-taken", file: "internal/apply/changes/breaks.go",
			old:    "p.Revision > b.survived.Revision || ",
			checks: []check{story("ACursorSurvivesARecovery")},
		},
		{
			// Rule: A cursor is refused if it is another space's, or may have seen a write that a recovery lost.
			name: "cursor-from-a-later-leader-is-taken", file: "internal/apply/changes/breaks.go",
			old:    " || p.Vantage.After(b.survived.Vantage)",
			checks: []check{story("ACursorDoesNotSurvive")},
		},
		{
			// Rule: Each change is in memory or in the state DB until it expires, and goes wherever its key goes.
			name: "recovery-loses-unsaved-changes", file: "internal/apply/replay.go",
			old:    "\their.tail = r.tail.Clip(span)\n",
			checks: []check{story("ACursorSurvivesARecovery")},
		},
		{
			// Rule: A feed does not end before the changes of a transaction that was acknowledged before it began.
			name: "feed-ends-before-a-committed-transaction", file: "internal/apply/changes.go",
			old:    "s.unsettled.agenda.AnyWritten(wanted, began)",
			new:    "s.unsettled.agenda.AnyWritten(wanted, 0)",
			checks: []check{story("AFeedGivesATransaction")},
		},
		{
			// Rule: Only a leader that a majority has confirmed says where the changes end, or refuses a cursor.
			name: "survey-trusts-a-deposed-leader", file: "group/changes.go",
			old:    "if q.changes().GetSurvey() {",
			new:    "if false {",
			checks: []check{story("ALeaderThatIsCutOff")},
		},
		{
			// Rule: Only a leader that a majority has confirmed says where the changes end, or refuses a cursor.
			name: "deposed-leader-refuses-a-cursor", file: "group/changes.go",
			old:    "w.confirmed() || ",
			new:    "true || ",
			checks: []check{story("ALeaderThatIsCutOff")},
		},
		{
			name: "idle-reader-wakes-its-shard", file: "group/submit.go",
			old:    " && (q.changes() == nil || q.changes().GetSurvey())",
			checks: []check{story("AnIdleReadersCursor")},
		},
		{
			name: "held-reader-grows-old", file: "internal/apply/changes/setting.go",
			old:    "min(s.Keep/4, wire.MaxWait)",
			new:    "wire.MaxWait",
			checks: []check{story("AReaderOfOneKey")},
		},
		{
			name: "follower-sleeps-through-its-key", file: "group/follow/table.go",
			old:    "woken = append(woken, found...)",
			new:    "continue",
			checks: []check{story("AReaderOfOneKey")},
		},
		{
			name: "slow-snapshot-never-ends", file: "internal/apply/changes/pager.go",
			old:    "p.room, p.full = whole, false",
			new:    "p.room = whole",
			checks: []check{story("ASnapshotEnds")},
		},
		{
			name: "controller-forgets-a-setting-that-it-lost", file: "shardctl/leadership.go",
			old:    "\t\tl.keepers.adopt(d)\n",
			checks: []check{story("ASettingThatARecoveryLost")},
		},
		{
			name: "idle-shard-keeps-its-changes", file: "group/timers.go",
			old:    "earlier(r.meta.NextTimer, r.meta.Changes.NextExpiry())",
			new:    "r.meta.NextTimer",
			checks: []check{story("ChangesMoveWithTheirShard")},
		},
		{
			name: "expired-changes-stay-on-disk", file: "internal/apply/changes/tail.go",
			old:    "batch.DeleteBucket(space, e.Bucket, e.Span)",
			checks: []check{story("ChangesMoveWithTheirShard")},
		},
		{
			name: "removed-replica-leaves-its-changes", file: "internal/storage/statedb/batch.go",
			old:    "\tb.DeleteChanges(space, span)\n",
			checks: []check{story("ChangesMoveWithTheirShard")},
		},
		{
			// Rule: Each change is in memory or in the state DB until it expires, and goes wherever its key goes.
			name: "snapshot-leaves-changes-out", file: "internal/storage/statedb/export.go",
			old:    "\t\tsink.Change(c)\n",
			new:    "\t\t_ = c\n",
			checks: []check{story("ChangesMoveWithTheirShard")},
		},
		{
			// Rule: A reader follows both halves of a split, and keeps their places apart after a merge.
			name: "reader-forgets-the-other-half-of-a-split", file: "internal/feed/lane.go",
			old:    "\t\tr.lanes++\n\t\tr.schedule(l.next, true)\n",
			checks: []check{story("AReaderKeepsItsProgress"), story("AFeedResumes")},
		},
		{
			name: "recovered-shard-keeps-no-changes", file: "shardctl/leadership.go",
			old:    "\t\tl.keepers.noteReport(d, report)\n",
			checks: []check{story("AShardThatARecoveryLeavesEmpty")},
		},
	}
}
