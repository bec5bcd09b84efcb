package main

func trialMutants() []mutant {
	kit := func(pattern string) []check { return []check{{"machine/machinetest", "^Test" + pattern}} }
	return []mutant{
		{
			name: "seed-is-not-held-to-its-first-run", file: "internal/sim/trial_transcript.go",
			old:    "case earlier.step.Digest != entry.step.Digest:",
			new:    "case false:",
			checks: kit("FailuresAreExplained/seconds"),
		},
		{
			name: "idle-time-is-skipped-past-a-timer", file: "internal/sim/trial_weather.go",
			old:    "; due != 0 {",
			new:    "; due < 0 {",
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
