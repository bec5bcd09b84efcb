package main

func mergeMutants() []mutant {
	return []mutant{
		{
			// Rule: Ownership is checked when a command is run or a read answered. A frozen shard owns nothing.
			name: "frozen-shard-serves", file: "internal/apply/tx.go",
			old:    "!t.shard.meta.Frozen() && ",
			checks: []check{story("CommandLoggedBehindAFreeze")},
		},
		{
			// Rule: A merge commits only when every right replica has stored the freeze. Only a committed abort thaws
			// them.
			name: "commit-before-all-are-frozen", file: "group/mergedriver.go",
			old:    "len(d.answered) == len(m.Config.Voters)",
			new:    "len(d.answered) > len(m.Config.Voters)/2",
			checks: []check{story("MergeAbortsUnlessEvery")},
		},
		{
			// Rule: A replica's report of a freeze counts only for the attempt that asked for it.
			name: "count-an-earlier-attempts-answer", file: "group/mergedriver.go",
			old:    " && base.OpID(done.GetMerge().GetAttempt()) == d.attempt",
			checks: []check{story("AnswerToAnEarlierAttempt")},
		},
		{
			// Rule: A merge takes the later of the two horizons, so what either half has forgotten stays refused.
			name: "merge-keeps-left-horizon", file: "internal/apply/merge.go",
			old:    "max(m.Horizon, other.Horizon)",
			new:    "m.Horizon",
			checks: []check{story("CommandThatTheRightShardHasForgotten")},
		},
		{
			// Rule: A split copies the reply records, and a merge unites them.
			name: "drop-records-at-merge", file: "internal/apply/merge.go",
			old:    "s.records.unite(&right.records, other.Group)",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			// Rule: A replica is deleted only on proof: a later committed configuration without it, or the controller's
			// record of a merge or a drop. One that was merged away stays while its left neighbour may need it.
			name: "delete-right-replica-early", file: "internal/host/lifecycle.go",
			old:    "left.Needs(s.Replica)",
			new:    "false",
			checks: []check{story("AbsorbedReplicaStays")},
		},
		{
			// Rule: A merge commits only when every right replica has stored the freeze. Only a committed abort thaws
			// them.
			name: "thaw-without-an-abort", file: "group/mergedriver.go",
			old:    "return pb.MergeStep_STEP_ABORT",
			new:    "if d.askedAt == tick {\nreturn pb.MergeStep_STEP_UNSPECIFIED\n}\nd.askedAt = tick\nreturn pb.MergeStep_STEP_THAW",
			checks: []check{story("RightShardThawsOnly")},
		},
		{
			name: "merge-keeps-left-revision", file: "internal/apply/merge.go",
			old:    "m.Revision = max(m.Revision, other.Revision)",
			checks: []check{story("RetryGetsTheFirstResult"), story("AbortRacesCommit")},
		},
	}
}
