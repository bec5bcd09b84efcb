package main

// cutMutants break what makes a backup one moment.
func cutMutants() []mutant {
	return []mutant{
		{
			// Rule: All of a cut's holds overlap at one instant.
			name: "cut-releases-before-all-are-held", file: "internal/cut/cut.go",
			old:    "func held(s *pb.CutShard) bool { return s.GetIndex() != 0 }",
			new:    "func held(s *pb.CutShard) bool { return s != nil }",
			checks: []check{{"internal/cut", "^TestACutCounts"}},
		},
		{
			// Rule: All of a cut's holds overlap at one instant.
			name: "cut-takes-another-hold-for-its-own", file: "internal/cut/cut.go",
			old:    "awaited && index == base.Index(shard.GetIndex())",
			new:    "awaited && index != 0",
			checks: []check{{"internal/cut", "^TestACutCounts"}},
		},
		{
			// Rule: All of a cut's holds overlap at one instant.
			name: "lapsed-hold-counts-as-released", file: "internal/apply/hold.go",
			old:    "case release.GetLapsed():",
			new:    "case false:",
			checks: []check{applier("AHoldShows")},
		},
		{
			name: "hold-outlasts-a-command", file: "internal/apply/commands.go",
			old:    "\ts.meta.breakHold()\n",
			checks: []check{applier("AHoldShows")},
		},
		{
			name: "hold-never-lapses", file: "group/hold.go",
			old:    "!r.env.Host.Cutting(r.meta.Hold.Cut)",
			new:    "false",
			checks: []check{story("AHoldEndsWithout")},
		},
		{
			// Rule: A cut includes the home of every lock that it copies.
			name: "cut-leaves-out-other-homes", file: "internal/host/cuts.go",
			old:    "c.isGone); len(lacking) > 0",
			new:    "c.isGone); len(lacking) < 0",
			checks: []check{story("ABackupResolvesLocks")},
		},
		{
			// Rule: A cut includes the home of every lock that it copies.
			name: "cut-leaves-out-a-home-that-is-dropped-meanwhile", file: "internal/host/cuts.go",
			old:    "slices.DeleteFunc(lacking, c.isGone)",
			new:    "slices.DeleteFunc(lacking, h.control.Dropped)",
			checks: []check{story("ACutThatRacesADrop")},
		},
	}
}
