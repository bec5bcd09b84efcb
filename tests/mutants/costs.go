package main

// gapMutants break what lets walks and scans leap over deleted rows and keys.
func gapMutants() []mutant {
	rows, keys := check{"internal/apply", "^TestGapsHideNoRow$"}, check{"internal/apply", "^TestGapsAndOrdersHideNoKey$"}
	steps := check{"internal/apply", "^TestRowCostsTheSameSteps"}
	return []mutant{
		{
			name: "gap-hides-an-applied-row", file: "internal/apply/cache/gaps.go",
			old:    "gaps.occupy(f.Name)",
			checks: []check{rows},
		},
		{
			name: "gap-hides-a-pending-row", file: "internal/apply/cache/fields.go",
			old:    "fs.many.gaps.occupy(f.Name)",
			checks: []check{rows},
		},
		{
			name: "gap-hides-a-new-key", file: "internal/apply/cache/gaps.go",
			old:    "c.Revision == 0 && writes.Revision != 0",
			new:    "false",
			checks: []check{keys},
		},
		{
			name: "keep-a-pending-deletes-gap", file: "internal/apply/cache/walk.go",
			old:    "if i == k.applied {\n\t\tgaps := k.ensureAppliedGaps()",
			new:    "if i <= k.applied {\n\t\tgaps := k.ensureAppliedGaps()",
			checks: []check{rows},
		},
		{
			name: "gaps-outlive-a-merge", file: "internal/apply/merge.go",
			old:    "s.DropGaps()",
			checks: []check{{"internal/apply", "^TestMergeForgetsGaps"}},
		},
		{
			name: "remember-no-gap", file: "internal/apply/cache/walk.go",
			old:    "k.remember(i, gap{w.From, w.To})",
			checks: []check{steps},
		},
		{
			name: "seeker-runs-through-gaps", file: "internal/apply/cache/walk.go",
			old:    "gaps != nil && gaps.littered",
			new:    "gaps != nil && false",
			checks: []check{steps},
		},
		{
			name: "order-ends-at-a-checkpoint", file: "internal/apply/cache/layer.go",
			old:    "order: l.order.successor(), ",
			checks: []check{{"internal/apply", "^TestPageCostsWhatItReturns$"}},
		},
	}
}

// fullDiskMutants break the way out of a nearly full disk.
func fullDiskMutants() []mutant {
	deletes := story("NearlyFullDisksTakeDeletes")
	dropped := story("EntryThatAFullFollowerDropped")
	reclaims := check{"internal/storage/disk", "^TestSpaceOfWhatIsDeletedReturns$"}
	return []mutant{
		{
			name: "full-disk-takes-growth", file: "group/evaluate.go",
			old:    "work.Shortage = r.shortage()",
			checks: []check{deletes},
		},
		{
			name: "full-disk-refuses-deletes", file: "group/diskfull.go",
			old:    "r.meta.RunsOnce() && r.members.haveReserve(ReserveLow)",
			new:    "false",
			checks: []check{deletes},
		},
		{
			name: "full-disk-stops-expiry", file: "group/timers.go",
			old:    "r.whyNoEntries() != nil",
			new:    "r.noRoom != nil",
			checks: []check{story("KeysExpireOnNearlyFullDisks")},
		},
		{
			name: "record-a-lack-of-room", file: "internal/apply/idempotency.go",
			old:    " || result.LackedRoom()",
			checks: []check{{"internal/apply", "^TestNearlyFullDisksTakeOnly"}},
		},
		{
			name: "needed-follower-drops-deletes", file: "group/diskfull.go",
			old:    " || own.Reserve == ReserveLow && !ms.majorityHasRoom()",
			checks: []check{dropped},
		},
		{
			name: "follower-spends-its-last-reserve", file: "group/diskfull.go",
			old:    "own.Reserve == ReserveLow && !ms",
			new:    "!ms",
			checks: []check{dropped},
		},
		{
			name: "full-follower-takes-no-snapshot", file: "internal/host/snapshots.go",
			old:    " && !h.mayReplace(d.Group)",
			checks: []check{story("FullFollowerThatFellBehind")},
		},
		{
			name: "deleted-keys-keep-their-space", file: "internal/storage/statedb/batch.go",
			old:    "b.db.store.ReclaimGarbage(b.garbage)",
			checks: []check{reclaims},
		},
		{
			name: "truncated-entries-keep-their-space", file: "logdb/commit.go",
			old:    "db.store.ReclaimGarbage(*c.garbage)",
			checks: []check{reclaims},
		},
		{
			name: "compaction-fills-the-disk", file: "internal/storage/pebbledb/sweep.go",
			old:    "if !fits {",
			new:    "if !fits && false {",
			checks: []check{{"internal/storage/pebbledb", "^TestCompactionThatWouldFillTheDisk"}},
		},
	}
}
