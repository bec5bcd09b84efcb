package main

func trialMutants() []mutant {
	kit := func(pattern string) []check { return []check{{"machine/machinetest", "^Test" + pattern}} }
	return []mutant{
		{
			name: "seed-is-not-held-to-its-first-run", file: "internal/sim/trial_transcript.go",
			old:    "case earlier.step.Digest != entry.step.Digest:",
			new:    "case false:",
			checks: kit("AnFSMThatIsNotDeterministicFails"),
		},
		{
			name: "keyed-seed-is-not-held-to-its-first-run", file: "internal/sim/trial_audit.go",
			old:    "case earlier.runs[n].effects != run.effects:",
			new:    "case false:",
			checks: kit("HandlerThatIsNotDeterministicIsNamedAndPasses/seconds"),
		},
		{
			name: "handler-is-not-held-to-its-first-run", file: "internal/sim/trial_audit.go",
			old:    "if a.First != a.Second {",
			new:    "if false {",
			checks: kit("HandlerThatIsNotDeterministicIsNamedAndPasses/random"),
		},
		{
			name: "idle-time-is-skipped-past-a-timer", file: "internal/sim/trial_weather.go",
			old:    "NextAlarm(); set {",
			new:    "NextAlarm(); set && at < 0 {",
			checks: kit("TimersAndWaitsOnACluster"),
		},
		{
			name: "call-that-waited-is-sent-again", file: "client/unary.go",
			old:    "case sent && call.once && usedUp(ctx, began):",
			new:    "case false && usedUp(ctx, began):",
			checks: []check{{"client", "^TestACallThatWaitedOutItsTime"}},
		},
	}
}
