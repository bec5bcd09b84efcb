package main

func barMutants() []mutant {
	harmful := story("HarmfulCallsAreBarred")
	return []mutant{
		{
			// Rule: A single crash bars no call, unless Go's crash output shows the call. A bar without that proof
			// lapses.
			name: "one-death-bars-a-call", file: "internal/bar/judge.go",
			old:    "if row.GetHarm() != pb.Harm_HARM_UNSPECIFIED && now.Sub(last).Abs() <= suspicionLife {",
			new:    "if true {",
			checks: []check{harmful},
		},
		{
			name: "crash-output-clears-nobody", file: "internal/bar/slot/remains.go",
			old:    "if culprit != 0 && culprit == s.owner.Goroutine {",
			new:    "if culprit != 0 && culprit != s.owner.Goroutine {",
			checks: []check{harmful},
		},
		{
			name: "barred-calls-run", file: "group/apply.go",
			old:    "run.Bars = r.env.Bars",
			new:    "run.Bars = nil",
			checks: []check{story("FatalCallSparesTheThirdNode")},
		},
		{
			// Rule: A single crash bars no call, unless Go's crash output shows the call. A bar without that proof
			// lapses.
			name: "unproven-bar-never-lapses", file: "internal/bar/docket.go",
			old:    "d.stale || d.reviewAt != 0 && now >= d.reviewAt",
			new:    "d.stale",
			checks: []check{story("UnprovenBarLapses")},
		},
		{
			name: "bars-wait-for-the-controller", file: "shardctl/bars.go",
			old:    "incidents := k.Docket.Own()",
			new:    "incidents := k.Docket.Own()[:0]",
			checks: []check{story("FatalCallIsBarredWithoutTheController")},
		},
		{
			// Rule: A bar comes to be recorded, even if the node that earned it is lost.
			name: "lost-node-leaves-a-bar-unrecorded", file: "shardctl/bars.go",
			old:    "incidents = k.Docket.Pending()",
			new:    "incidents = k.Docket.Own()",
			checks: []check{story("BarOfALostNode")},
		},
		{
			name: "restart-forgets-the-bars", file: "shardctl/bars.go",
			old:    "fromDisk: len(kept.GetRows()) > 0",
			new:    "fromDisk: false",
			checks: []check{story("FatalTimerOnALoneNode")},
		},
		{
			name: "client-carries-a-fatal-call-on", file: "internal/route/node.go",
			old:    "r.suspect(p, cause)",
			new:    "",
			checks: []check{story("FatalCallSparesTheThirdNode")},
		},
		{
			name: "slow-call-is-barred-for-good", file: "internal/host/handlers.go",
			old:    "h.reportIncident(*late, pb.Harm_HARM_DELAY)",
			new:    "",
			checks: []check{story("HandlerThatReturnsTooLate")},
		},
		{
			// Rule: Nothing that a hung job does is used. The replica makes its state again from its checkpoint and its
			// log.
			name: "abandoned-job-is-used", file: "group/apply.go",
			old:    " || run.Abandoned() != nil",
			new:    "",
			checks: []check{story("HandlerThatReturnsDuringTheReload")},
		},
		{
			// Rule: Nothing that a hung job does is used. The replica makes its state again from its checkpoint and its
			// log.
			name: "reload-skips-the-log", file: "group/hang.go",
			old:    "r.env.newShard(r.checkpoints.saved)",
			new:    "r.env.newShard(r.meta)",
			checks: []check{story("HandlerThatHangsOnSeveralKeys")},
		},
		{
			// Rule: A logged command is never skipped for a bar. The replica parks before it.
			name: "barred-entry-is-applied", file: "internal/bar/set.go",
			old:    "b.Call.Shard == shard && b.Call.Entry > applied",
			new:    "b.Call.Shard == shard && b.Call.Entry <= applied",
			checks: []check{story("FatalEntryParksItsReplicas")},
		},
	}
}
