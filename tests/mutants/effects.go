package main

// effectMutants break the rules by which a leader runs commands and the log carries their effects.
func effectMutants() []mutant {
	return []mutant{
		{
			// Rule: A leader evaluates only when all of its log is applied, apart from its own pending deltas.
			name: "evaluate-before-the-log-is-applied", file: "group/evaluate.go",
			old:    "return c.last == last && last-applied",
			new:    "return last-applied",
			checks: []check{story("NewLeaderEvaluatesOnly")},
		},
		{
			// Rule: A delta is proposed only at the term and index for which it was made, and only if its calls have
			// not been refused meanwhile.
			name: "propose-a-delta-at-another-index", file: "group/evaluate.go",
			old:    " && status.Last+1 == entry.Index",
			new:    "",
			checks: []check{story("SplitWinsOverAnEvaluation")},
		},
		{
			// Rule: A delta is proposed only at the term and index for which it was made, and only if its calls have
			// not been refused meanwhile.
			name: "propose-the-delta-of-refused-calls", file: "group/evaluate.go",
			old:    "if stillQueued && ",
			new:    "if (stillQueued || true) && ",
			checks: []check{{"group", "^TestDeltaOfRefusedCalls"}},
		},
		{
			name: "evaluate-slow-handlers-without-end", file: "group/hang.go",
			old:    "e.Hurry()",
			new:    "",
			checks: []check{{"group", "^TestSlowHandlersEnd"}},
		},
		{
			// Rule: A retry is refused if the shard has meanwhile forgotten its reply.
			name: "evaluate-under-an-old-horizon", file: "internal/apply/evaluate.go",
			old:    "s.pending.meta.Horizon = max(s.pending.meta.Horizon, s.meta.Horizon)",
			new:    "",
			checks: []check{{"internal/apply", "^TestReplyThatIsForgottenUnder"}},
		},
		{
			// Rule: Only evaluation sees a pending delta.
			name: "checkpoint-holds-a-pending-delta", file: "internal/apply/effects.go",
			old:    "t.shard.pending.keys.Absorb(t.key, &t.writes)",
			new:    "t.shard.dirty.Absorb(t.key, &t.writes)",
			checks: []check{seeds()},
		},
		{
			// Rule: No answer leaves until its own entry is applied, even if it is an error or a repeat, or wrote
			// nothing.
			name: "answer-a-call-that-wrote-nothing-at-once", file: "group/evaluate.go",
			old: "	r.reportMisfire(e.Misfired)",
			new: `	if len(e.Delta) < 100 {
		r.proposals.takeAfter(entry.Index-1, func(p proposal) { r.answer(p.requests[0], p.answers[0]) })
	}`,
			checks: []check{story("NothingTellsOfADelta")},
		},
		{
			// Rule: Only evaluation sees a pending delta.
			name: "query-sees-a-pending-delta", file: "internal/apply/effects.go",
			old:    "if t.evaluation == nil {\n\t\treturn buffer[1:]",
			new:    "if t.shard.pending == nil {\n\t\treturn buffer[1:]",
			checks: []check{story("NothingTellsOfADelta")},
		},
		{
			// Rule: Applying a delta runs no user code, and refuses nothing.
			name: "apply-refuses-a-delta", file: "internal/apply/delta.go",
			old:    "return delta, check.Err()",
			new:    "if err := s.lackedTimer(); err != nil {\n\t\treturn delta, err\n\t}\n\treturn delta, check.Err()",
			checks: []check{story("TimerWaitsWhile")},
		},
		{
			// Rule: A retry finds its first attempt in a pending delta.
			name: "retry-misses-a-pending-reply", file: "internal/apply/evaluate.go",
			old:    "pending.insert(call.Seq, result)",
			new:    "",
			checks: []check{story("RetryMeetsItsFirstAttempt")},
		},
		{
			// Rule: A retry finds its first attempt in a pending delta.
			name: "evaluation-misses-a-pending-idempotency-record", file: "internal/apply/effects.go",
			old:    "\t}\n\tt.shard.pending.keys.PutKeyRecord(id, record)",
			new:    "\t}",
			checks: []check{{"internal/apply", "^TestDeltasDoWhat"}},
		},
		{
			// Rule: A batch that is partly in the log is never reported as not applied.
			name: "refuse-a-parcel-that-is-partly-logged", file: "group/proposalqueue.go",
			old:    "if p.begun.Calls > 0 {",
			new:    "if false {",
			checks: []check{story("ParcelThatIsPartlyInTheLog")},
		},
		{
			name: "keep-the-deltas-memory-to-oneself", file: "internal/host/deltaline.go",
			old:    "s.lastDelta = l.latest",
			checks: []check{story("ShardsTakeTurns")},
		},
		{
			name: "spend-a-timer-that-has-no-handler", file: "internal/apply/firing.go",
			old:    "due.due = t.meta().Time.Add(delay)",
			new:    "due.due = t.meta().Time.Add(delay) * 0",
			checks: []check{story("TimerWaitsWhile")},
		},
	}
}
