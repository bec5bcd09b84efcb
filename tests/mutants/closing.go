package main

func closingMutants() []mutant {
	return []mutant{
		{
			name: "drop-frees-the-name-at-once", file: "shardctl/drop.go",
			old:    "dropped.Closing = &pb.Closing{Moves: movesUnderWay(l, in)}",
			new:    "dropped.Closing = nil",
			checks: []check{story("ADroppedSpaceOnIsolatedNodes")},
		},
		{
			name: "drop-forgets-a-move", file: "shardctl/drop.go",
			old:    "&pb.Closing{Moves: movesUnderWay(l, in)}",
			new:    "&pb.Closing{}",
			checks: []check{story("ADroppedSpaceHoldsItsNameForAMove")},
		},
		{
			name: "closed-before-the-tombstone-is-stored", file: "internal/host/closing.go",
			old:    "len(c.pending) > 0 && h.barred(c.pending[0])",
			new:    "len(c.pending) > 0",
			checks: []check{story("ADroppedSpaceHoldsItsNameUntilTheTombstones")},
		},
		{
			name: "close-only-the-replicas-that-exist", file: "internal/host/closing.go",
			old:    "if !h.barred(id) {",
			new:    "if h.replicas.byGroup[id] != nil {",
			checks: []check{story("ADroppedSpaceStaysClosed")},
		},
	}
}
