package main

func mergeMutants() []mutant {
	return []mutant{
		{
			name: "frozen-shard-serves", file: "internal/apply/tx.go",
			old:    "!t.shard.meta.Frozen() && ",
			checks: []check{story("CommandLoggedBehindAFreeze")},
		},
		{
			name: "commit-before-all-are-frozen", file: "group/mergedriver.go",
			old:    "len(d.answered) == len(m.Config.Voters)",
			new:    "len(d.answered) > len(m.Config.Voters)/2",
			checks: []check{story("MergeAbortsUnlessEvery")},
		},
		{
			name: "count-an-earlier-attempts-answer", file: "group/mergedriver.go",
			old:    " && base.OpID(done.GetMerge().GetAttempt()) == d.attempt",
			checks: []check{story("AnswerToAnEarlierAttempt")},
		},
		{
			name: "merge-keeps-left-horizon", file: "internal/apply/merge.go",
			old:    "max(m.Horizon, other.Horizon)",
			new:    "m.Horizon",
			checks: []check{story("CommandThatTheRightShardHasForgotten")},
		},
		{
			name: "drop-records-at-merge", file: "internal/apply/merge.go",
			old:    "s.records.unite(&right.records, other.Group)",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			name: "delete-right-replica-early", file: "internal/host/lifecycle.go",
			old:    "left.Needs(s.Replica)",
			new:    "false",
			checks: []check{story("AbsorbedReplicaStays")},
		},
		{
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
