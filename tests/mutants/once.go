package main

func onceMutants() []mutant {
	return []mutant{
		{
			// Rule: A split copies the reply records, and a merge unites them.
			name: "drop-records-at-split", file: "internal/apply/split.go",
			old:    "right.records = s.records.clone(s.meta.Group)",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			// Rule: Reply records are stored with the writes that they describe.
			name: "checkpoint-omits-records", file: "internal/apply/checkpoint.go",
			old:    "c.records.writeTo(batch, c.Meta.Group)",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			// Rule: A command whose reply the shard may have forgotten is refused.
			name: "run-below-low-water", file: "internal/apply/commands.go",
			old:    "call.Seq < r.LowWater",
			new:    "false",
			checks: []check{story("RetriesOutOfOrder")},
		},
		{
			// Rule: A command whose reply the shard may have forgotten is refused.
			name: "run-past-the-horizon", file: "internal/apply/commands.go",
			old:    "call.Birth < m.Horizon || ",
			checks: []check{story("ClientIdlePastTheHorizon")},
		},
		{
			// Rule: A deposed leader never says that a logged command did not run.
			name: "refuse-an-overwritten-write", file: "group/propose.go",
			old:    `refusal.Uncertain, "node %s stopped`,
			new:    `refusal.NotLeader, "node %s stopped`,
			checks: []check{story("WriteOverwrittenOnItsLeader")},
		},
		{
			// Rule: The client gives no new birth time to a command that may have run.
			name: "client-restamps-an-uncertain-command", file: "internal/route/receipt.go",
			old:    "if c.uncertain {",
			new:    "if false {",
			checks: []check{story("ClientIdlePastTheHorizon")},
		},
		{
			// Rule: The client says "not applied" only if every attempt was unsent or refused.
			name: "client-takes-a-lost-reply-for-a-refusal", file: "internal/route/node.go",
			old:    "p.mayHaveRun()",
			checks: []check{{"internal/route", "^TestParcelThatABusyNodeForgets"}},
		},
		{
			name: "client-raises-low-water-early", file: "internal/route/session.go",
			old:    "return s.oldest.seq",
			new:    "return s.newest.seq",
			checks: []check{seeds()},
		},
	}
}
