package main

// speedMutants break what saves work, and what keeps those savings safe.
func speedMutants() []mutant {
	return []mutant{
		{
			name: "throttle-ignores-the-backlog", file: "internal/storage/pebbledb/throttle.go",
			old: " && t.flushes.Load() < t.allowance", new: "",
			checks: []check{{"internal/storage/pebbledb", "^TestThrottle"}},
		},
		{
			name: "throttle-slows-a-scan", file: "internal/storage/pebbledb/throttle.go",
			old: "objstorageprovider.SysReadahead", new: "objstorageprovider.FadviseSequential",
			checks: []check{{"internal/storage/pebbledb", "^TestThrottle"}},
		},
		{
			name: "tables-keep-the-first-change", file: "internal/storage/pebbledb/tables.go",
			old: "h[j].number-h[i].number", new: "h[i].number-h[j].number",
			checks: []check{{"internal/storage/pebbledb", "^TestBatchAsTables"}},
		},
		{
			name: "tables-for-a-batch-that-deletes-a-range", file: "internal/storage/statedb/batch.go",
			old: `b.path = ""`, new: "_ = b.path",
			checks: []check{{"internal/storage/statedb", "^Test"}},
		},
		{
			name: "each-group-waits-out-a-silent-node", file: "internal/host/peers.go",
			old:    "\t\t\tsilenced = append(silenced, p.id)\n",
			checks: []check{story("AllGroupsOfASilentNodeElectAtOnce")},
		},
		{
			name: "appends-stand-in-for-all-heartbeats", file: "internal/raft/flow.go",
			old: "f.ticks > 0 && (f.ticks-1)%max(1, electionTicks/3) != 0", new: "f.ticks > 1",
			checks: []check{story("AppendsStandInForMostHeartbeats")},
		},
	}
}
