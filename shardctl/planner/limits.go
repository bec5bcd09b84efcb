package planner

import (
	"cmp"
	"time"
)

// Limits bounds how much the planner does at once, and says what is too little to act on. A field
// that is zero takes its default.
type Limits struct {
	// MovesPerNode bounds the replicas on their way to a node and, separately, those on their way
	// off a live one. Operations that are already running count. The default is 4.
	MovesPerNode int
	// ActionsPerRound bounds the actions of one plan, of all kinds together. The default is 256.
	ActionsPerRound int

	// CountTolerance is the fraction by which two nodes' replicas or leaders may differ. A
	// difference of one is always allowed. The default is 0.05.
	CountTolerance float64
	// BytesTolerance is the same for their bytes. The default is 0.1.
	BytesTolerance float64
	// LoadTolerance is the same for the calls that they lead. Rates that wander by less than half of
	// it never send a shard back and forth. The default is 0.3.
	LoadTolerance float64
	// MinBytes is a difference between nodes too small to act on. The default is 64 MiB.
	MinBytes uint64
	// MinRate is the same in calls a second. The default is 500.
	MinRate float64
	// DiskReserve is the bytes that must stay free on a node after it takes a replica. The default
	// is 256 MiB.
	DiskReserve uint64

	// MoveCooldown is how long after a move or transfer a shard is not used to even out the cluster.
	// Repair and drains do not wait for it. The default is 10 seconds.
	MoveCooldown time.Duration
	// SplitAfter is how long a shard must have been hot, with the same span, to be split by load.
	// The default is 10 seconds.
	SplitAfter time.Duration
	// MergeAfter is how long two shards must have been cold to be merged. Their spans need only be a
	// tenth as old, so that a run of empty shards folds up quickly. The default is 30 seconds.
	MergeAfter time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		MovesPerNode:    cmp.Or(l.MovesPerNode, 4),
		ActionsPerRound: cmp.Or(l.ActionsPerRound, 256),
		CountTolerance:  cmp.Or(l.CountTolerance, 0.05),
		BytesTolerance:  cmp.Or(l.BytesTolerance, 0.1),
		LoadTolerance:   cmp.Or(l.LoadTolerance, 0.3),
		MinBytes:        cmp.Or(l.MinBytes, 64<<20),
		MinRate:         cmp.Or(l.MinRate, 500),
		DiskReserve:     cmp.Or(l.DiskReserve, 256<<20),
		MoveCooldown:    cmp.Or(l.MoveCooldown, 10*time.Second),
		SplitAfter:      cmp.Or(l.SplitAfter, 10*time.Second),
		MergeAfter:      cmp.Or(l.MergeAfter, 30*time.Second),
	}
}
