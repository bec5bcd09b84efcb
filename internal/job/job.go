// Package job is a node's slow work, as data. The host decides what to do and fills a job in;
// whoever drives the host calls Run, which does the I/O, and then hands the job back. A job and all
// that it points to belong to its runner in between.
package job

import "github.com/shardd/shardd/internal/storage/disk"

// Job is one piece of slow work. An error from Run is a storage fault, and the node must stop.
type Job interface {
	Pool() Pool
	Run(*disk.Disk) error
}

// Pool says which workers run a job. No pool waits for another.
type Pool uint8

const (
	// Log writes the log DB. The host has at most one such job out.
	Log Pool = iota
	// State writes the state DB. The host has at most one such job out.
	State
	// Apply runs users' machines, for several shards at once.
	Apply
	// Control runs the controller's machine, which therefore never waits for a user's.
	Control
	// Lineage stores the starts of this node and its peers. A start waits for it, so it waits for no chore.
	Lineage
	// Chore is everything else. Chores may run in any order.
	Chore
	// Pools is the number of pools.
	Pools
)
