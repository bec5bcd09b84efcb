package main

// errandMutants break timers, waits and idempotency keys.
func errandMutants() []mutant {
	unit := func(name string) check { return check{"internal/apply", "^Test" + name} }
	return []mutant{
		{
			name: "timer-is-not-spent", file: "internal/apply/timers.go",
			old:    "s.dirty.PutKeyRecord(t.id(), cache.KeyRecord{Time: t.due})",
			new:    "if t.due != 0 {\ns.dirty.PutKeyRecord(t.id(), cache.KeyRecord{Time: t.due})\n}",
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
			old:    "s.timers, s.meta.Hold = nil, Hold{}",
			new:    "s.meta.Hold = Hold{}",
			checks: []check{unit("TimersFollowTheirKeys")},
		},
		{
			name: "sleep-through-a-timer", file: "group/timers.go",
			old:    "alarm = earlier(alarm, max(1, next.Add(-r.ahead())))",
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
			// Rule: A call that would now get further is woken, whatever other woken clients do.
			name: "written-field-wakes-no-reader", file: "group/watch/class.go",
			old:    "for _, field := range change.Fields {",
			new:    "for _, field := range change.Fields[:0] {",
			checks: []check{seeds()},
		},
		{
			name: "class-sleeps-past-its-time", file: "group/watch/probes.go",
			old:    "t.block(c, now.Add(p.Wait), p.Read)",
			new:    "t.block(c, now.Add(p.Wait+1e12), p.Read)",
			checks: []check{seeds()},
		},
		{
			name: "watch-trusts-an-old-revision", file: "group/watch.go",
			old:    "\t\tdue = 0\n",
			new:    "",
			checks: []check{seeds()},
		},
		{
			// Rule: A call that would now get further is woken, whatever other woken clients do.
			name: "dead-consumer-keeps-its-turn", file: "group/watch/turns.go",
			old:    "ts.credit = min(ts.credit+ts.extra, maxCredit)",
			new:    "",
			checks: []check{seeds()},
		},
		{
			name: "walk-forgets-where-it-began", file: "internal/apply/recorder.go",
			old:    "r.spans[i].First = name",
			new:    "r.spans[i].First = name + \"\\x00\"",
			checks: []check{seeds()},
		},
		{
			name: "derived-value-never-changes", file: "internal/apply/watch.go",
			old:    "if now != was || !known {",
			new:    "if now != was && !known {",
			checks: []check{seeds()},
		},
		{
			name: "deleted-key-wakes-no-reader", file: "internal/apply/watch.go",
			old:    "change.Whole = change.Whole || writes.Cleared",
			new:    "",
			checks: []check{unit("ChangesNameFields")},
		},
		{
			// Rule: A probe of a waiting call changes nothing.
			name: "probe-keeps-its-writes", file: "internal/apply/probe.go",
			old:    "\tt.resetWrites()\n",
			new:    "\tif wrote {\nt.keep(\"\")\n}\nt.resetWrites()\n",
			checks: []check{unit("ProbeTells")},
		},
		{
			name: "one-job-wakes-every-consumer", file: "group/watch/turns.go",
			old:    "\t\tts.credit--\n",
			new:    "",
			checks: []check{story("JobCostsTheSame")},
		},
		{
			name: "burst-wakes-one-consumer", file: "group/watch/class.go",
			old:    "l.turns.earn(change.Writes)",
			new:    "",
			checks: []check{story("BurstOfJobs")},
		},
		{
			name: "every-contender-reads-the-lock", file: "machine/lock/queue.go",
			old:    "answered < rollCall.Get(v)",
			new:    "answered < stored.Get(v).RollCall",
			checks: []check{story("LockChangesHands")},
		},
		{
			name: "twin-of-an-answered-call-waits", file: "internal/apply/delta.go",
			old:    "s.watches.noticeRecord(id)",
			new:    "",
			checks: []check{story("CallsUnderOneIdempotencyKey")},
		},
		{
			name: "refused-watch-holds-up-the-rest", file: "internal/route/receipt.go",
			old:    "r.stepBack(p)",
			new:    "",
			checks: []check{story("WatchThatFindsNoRoom")},
		},
		{
			name: "snapshot-leaves-out-idempotency-records", file: "internal/storage/statedb/export.go",
			old:    "!r.Kind.Lapsed(r.Time, e.state)",
			new:    "r.Kind.Lapses != wire.ByTime",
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
