package main

func timeMutants() []mutant {
	return []mutant{
		{
			// Rule: No client's clock moves a shard's time.
			name: "horizon-moves-the-time", file: "internal/apply/commands.go",
			old:    "if m.Format < base.ClusterV2 {",
			new:    "if true {",
			checks: []check{{"internal/apply", "^TestFastClientsDoNotMove"}},
		},
		{
			// Rule: Durations run at the true rate when a clock is set back, and when it is then set forward again.
			name: "time-waits-for-the-clock", file: "group/clock.go",
			old:    "wentBack := gap < -base.MaxStandstill",
			new:    "wentBack := false",
			checks: []check{story("DurationsRunOn")},
		},
		{
			// Rule: Durations run at the true rate when a clock is set back, and when it is then set forward again.
			name: "correction-counts-as-time", file: "group/clock.go",
			old:    "wasSetRight := gap >= m.Ahead/2",
			new:    "wasSetRight := false",
			checks: []check{story("ClockThatWasBehind")},
		},
		{
			// Rule: A node with peers stamps nothing until it has compared clocks, and takes the earliest when in
			// doubt.
			name: "stamp-before-comparing", file: "group/clock.go",
			old:    "if !r.env.Uncompared {",
			new:    "if true {",
			checks: []check{story("NodeStampsNothing")},
		},
		{
			// Rule: A node with peers stamps nothing until it has compared clocks, and takes the earliest when in
			// doubt.
			name: "tie-goes-by-own-clock", file: "internal/host/clock.go",
			old:    "self.ClockOff = !near(own, c.borrowed, tolerance)",
			checks: []check{story("TwoNodesThatDisagree")},
		},
		{
			name: "clock-at-the-limit-flaps", file: "internal/host/clock.go",
			old:    "tolerance /= 2",
			checks: []check{{"internal/host", "^TestClockThatHovers"}},
		},
		{
			name: "slow-clock-wins-a-tie", file: "internal/host/clock.go",
			old:    "cmp.Or(poll.backed, slices.Min(append(poll.far, own)))",
			new:    "slices.Min(append(poll.far, own))",
			checks: []check{story("SlowClockThatNobodyBacks")},
		},
		{
			name: "standstill-counts-as-time", file: "group/apply.go",
			old:    " || r.meta.Format != was.Format",
			checks: []check{story("RiseOfTheFormatFiresNoTimer")},
		},
		{
			// Rule: A read waits for its keys' due timers.
			name: "read-ignores-due-timers", file: "group/readqueue.go",
			old:    "w.asOf = now",
			checks: []check{story("ReadSeesNoKeyPastItsTime")},
		},
		{
			// Rule: A restored shard's time is not ahead of the new cluster's clock.
			name: "restore-carries-the-time-over", file: "internal/host/backup.go",
			old:    "r.Back = ahead",
			new:    "_ = ahead",
			checks: []check{{"internal/host", "^TestRestoreSetsBack"}},
		},
	}
}
