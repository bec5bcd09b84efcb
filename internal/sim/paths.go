package sim

// RarePaths is what a large run must reach. One that it never does is a hole in the simulator.
// Most are messages that the engine logs; the rest the simulator notes itself.
func RarePaths() []string {
	paths := []string{
		"all nodes crashed at once",
		"apply paused for checkpoints",
		"birth refused",
		"call not applied",
		"call of unknown outcome was applied",
		"client hung up on a silent node",
		"crash in a split",
		"crash in an install",
		"create STATE_DONE",
		"entries fetched from disk",
		"entry overwritten",
		"frame duplicated",
		"frame reordered",
		"handing over",
		"handler's failure returned",
		"leader's process died",
		"log truncated",
		"misrouted call",
		"move STATE_DONE",
		"move STATE_FAILED",
		"node wiped",
		"outcome unknown",
		"pushed back",
		"read timed out",
		"refusal CODE_DISK_FULL",
		"refusal CODE_WRONG_SHARD",
		"removing replica",
		"replica with no state voted",
		"scan finished",
		"snapshot abandoned",
		"snapshot chunk corrupted",
		"snapshot cut short",
		"snapshot installed",
		"snapshot not needed",
		"snapshot resumed",
		"snapshot skipped a split",
		"snapshot would overlap",
		"space dropped",
		"split STATE_DONE",
		"split's right half is already gone",
		"split's right half keeps its term",
		"staged snapshot no longer wanted",
		"start-up finished a cut-short change",
		"the disk has stopped answering; this node is silent until it does",
		"too much uncommitted",
		"transfer STATE_DONE",
		"transfer STATE_FAILED",
	}
	for _, f := range faults() {
		paths = append(paths, "fault: "+f.name)
	}
	return paths
}
