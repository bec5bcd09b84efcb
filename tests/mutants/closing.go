package main

func closingMutants() []mutant {
	return []mutant{
		{
			// Rule: A dropped space holds its name until no shard can find a majority, among its recorded voters or
			// those to which it was moving.
			name: "drop-frees-the-name-at-once", file: "shardctl/drop.go",
			old:    "dropped.Closing = &pb.Closing{Moves: movesUnderWay(l, in)}",
			new:    "dropped.Closing = nil",
			checks: []check{story("ADroppedSpaceOnIsolatedNodes")},
		},
		{
			// Rule: A dropped space holds its name until no shard can find a majority, among its recorded voters or
			// those to which it was moving.
			name: "drop-forgets-a-move", file: "shardctl/drop.go",
			old:    "&pb.Closing{Moves: movesUnderWay(l, in)}",
			new:    "&pb.Closing{}",
			checks: []check{story("ADroppedSpaceHoldsItsNameForAMove")},
		},
		{
			// Rule: A node has closed a dropped space only once its tombstones are on disk, even for shards of which it
			// has no replica yet.
			name: "closed-before-the-tombstone-is-stored", file: "internal/host/closing.go",
			old:    "len(c.pending) > 0 && h.barred(c.pending[0])",
			new:    "len(c.pending) > 0",
			checks: []check{story("ADroppedSpaceHoldsItsNameUntilTheTombstones")},
		},
		{
			// Rule: A node has closed a dropped space only once its tombstones are on disk, even for shards of which it
			// has no replica yet.
			name: "close-only-the-replicas-that-exist", file: "internal/host/closing.go",
			old:    "if !h.barred(id) {",
			new:    "if h.replicas.byGroup[id] != nil {",
			checks: []check{story("ADroppedSpaceStaysClosed")},
		},
	}
}
