package main

// errandMutants break timers, waits and idempotency keys.
func errandMutants() []mutant {
	unit := func(name string) check { return check{"internal/apply", "^Test" + name} }
	return []mutant{
		{
			name: "timer-is-not-spent", file: "internal/apply/timers.go",
			old:    "s.dirty.PutKeyRecord(cache.KeyRecordID{Kind: wire.Timer, Key: t.key, Name: t.name}, cache.KeyRecord{Time: t.due})",
			new:    "if t.due != 0 {\ns.dirty.PutKeyRecord(cache.KeyRecordID{Kind: wire.Timer, Key: t.key, Name: t.name}, cache.KeyRecord{Time: t.due})\n}",
			checks: []check{seeds()},
		},
		{
			name: "merge-forgets-the-next-timer", file: "internal/apply/merge.go",
			old:    "m.NextTimer = other.NextTimer",
			new:    "_ = other",
			checks: []check{unit("TimersFollowTheirKeys")},
		},
		{
			name: "both-halves-keep-all-timers", file: "internal/apply/split.go",
			old:    "s.timers = nil",
			new:    "",
			checks: []check{unit("TimersFollowTheirKeys")},
		},
		{
			name: "sleep-through-a-timer", file: "group/timers.go",
			old:    "alarm = min(due, cmp.Or(alarm, due))",
			new:    "_ = cmp.Or(alarm, due)",
			checks: []check{seeds()},
		},
		{
			name: "watch-misses-an-earlier-change", file: "internal/apply/watch.go",
			old:    "if revision != seen {",
			new:    "if revision != seen && false {",
			checks: []check{unit("WatchSees")},
		},
		{
			name: "watches-stay-through-a-split", file: "group/apply.go",
			old:    "r.refuseWatches(refusal.New(",
			new:    "_ = (refusal.New(",
			checks: []check{story("WaitFollowsItsKey")},
		},
		{
			name: "watches-stay-with-a-lost-stream", file: "internal/route/node.go",
			old:    "r.rewatch(r.node(id), cause)",
			new:    "",
			checks: []check{story("WaitFollowsItsKey")},
		},
		{
			name: "snapshot-leaves-out-idempotency-records", file: "internal/storage/statedb/export.go",
			old:    "!r.lapsed(base.Time(e.state.GetTime()))",
			new:    "!r.Kind.Lapses",
			checks: []check{seeds()},
		},
		{
			name: "stored-idempotency-record-is-ignored", file: "internal/apply/idempotency.go",
			old:    "return cache.KeyRecord{Time: stored.Time, Value: stored.Value}",
			new:    "return cache.KeyRecord{Time: 0, Value: stored.Value}",
			checks: []check{seeds()},
		},
	}
}
