package main

func lineageMutants() []mutant {
	return []mutant{
		{
			// Rule: A node works with a peer only if its directory holds every start and commit that the peer
			// remembers.
			name: "pass-a-start-that-is-not-on-record", file: "internal/lineage/record.go",
			old:    "return i >= 0 && r.Starts[i].Commits >= m.Commits",
			new:    "return i < 0 && len(r.Starts) > 0 || i >= 0 && r.Starts[i].Commits >= m.Commits",
			checks: []check{story("OlderDirectoryIsKnownByItsStartAlone")},
		},
		{
			// Rule: A node works with a peer only if its directory holds every start and commit that the peer
			// remembers.
			name: "ignore-how-far-the-log-had-come", file: "internal/lineage/record.go",
			old:    "return i >= 0 && r.Starts[i].Commits >= m.Commits",
			new:    "return i >= 0",
			checks: []check{story("OlderDirectoryFromTheSameRunDoesNotVote")},
		},
		{
			// Rule: No restart erases what peers remember, or the finding that a directory is an older copy.
			name: "end-a-start-only-in-memory", file: "internal/storage/disk/lineage.go",
			old:    "return d.WriteLineage(&lineage.Write{Own: &own})",
			new:    "return nil",
			checks: []check{story("OlderDirectoryCannotMakeUpForLostCommitsAlone")},
		},
		{
			// Rule: No restart erases what peers remember, or the finding that a directory is an older copy.
			name: "forget-peers-starts-on-restart", file: "internal/storage/disk/lineage.go",
			old:    "lineage.Stored{Own: own, Peers: peers}",
			new:    "lineage.Stored{Own: own, Peers: peers[:0]}",
			checks: []check{story("OlderDirectoryDoesNotVoteHoweverOftenItRestarts")},
		},
		{
			// Rule: No restart erases what peers remember, or the finding that a directory is an older copy.
			name: "start-again-after-going-back", file: "internal/storage/disk/lineage.go",
			old:    "own.GoneBack != nil && own.GoneBack.Code() != accepted",
			new:    "own.GoneBack != nil && own.GoneBack.Code() == accepted",
			checks: []check{story("OlderDirectoryDoesNotVoteHoweverOftenItRestarts")},
		},
		{
			// Rule: A node asks every peer before it works with any, and peers pass on what they remember.
			name: "work-before-every-peer-has-answered", file: "internal/lineage/tracker.go",
			old:    "t.polled || !silent || t.ticks >= patience",
			new:    "t.polled || !silent || t.ticks >= 0",
			checks: []check{story("OlderDirectoryIsExposedByAThirdNode")},
		},
		{
			// Rule: A node asks every peer before it works with any, and peers pass on what they remember.
			name: "ignore-what-a-third-node-remembers", file: "internal/lineage/receive.go",
			old:    "t.peers.overhear(m)",
			new:    "_ = m",
			checks: []check{story("OlderDirectoryIsExposedByAThirdNode")},
		},
		{
			// Rule: A node that lost its name is still remembered, and a copy's restarts push out no earlier start that
			// a third node told of.
			name: "forget-a-displaced-node", file: "internal/host/peers.go",
			old:    "listed(p.id) || h.control.Displaced(p.id)",
			new:    "listed(p.id)",
			checks: []check{story("OlderDirectoryOfADisplacedNodeIsFoundOutAfterALongSilence")},
		},
		{
			// Rule: A peer hears only of a start that is on the node's disk, so a crash is never taken for an older
			// copy.
			name: "announce-a-start-before-it-is-stored", file: "internal/lineage/tracker.go",
			old:    "l.answered && t.polled && t.disk.begun",
			new:    "l.answered && t.polled",
			checks: []check{story("CrashBeforeAStartIsStoredIsNotTakenForAnOlderDirectory")},
		},
		{
			// Rule: A node works with a peer only if its directory holds every start and commit that the peer
			// remembers.
			name: "speak-to-a-peer-that-has-not-answered", file: "internal/lineage/tracker.go",
			old:    "l.exempt || l.vouched && !t.peers.unsettled(peer)",
			new:    "l != nil",
			checks: []check{story("OlderDirectoryDoesNotVoteHoweverOftenItRestarts")},
		},
	}
}
