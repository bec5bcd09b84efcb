package raft

import "github.com/shardd/shardd/internal/base"

// HardState is what a replica must remember across a restart, besides its log.
type HardState struct {
	Term base.Term
	Vote base.ReplicaID
}

// Write is a change to a replica's stored log, to be made atomically and in the order of its fields.
type Write struct {
	// Hard replaces the term and vote, unless it is zero.
	Hard HardState
	// Reset, unless zero, discards every entry and makes the log start after this one.
	Reset EntryID
	// Entries replace all that the log holds from the first one's index on.
	Entries []Entry
	// Truncate, unless zero, discards the entries up to and including this one.
	Truncate EntryID
}

// EntryInfo is what the core remembers of an entry whose data it does not hold.
type EntryInfo struct {
	Term base.Term
	Size int
}

// Stored is a replica's log as start-up finds it. A replica with no state has only Hard.
type Stored struct {
	Hard HardState
	// Base is the entry before the first that the log holds.
	Base EntryID
	// Applied outlines the entries after Base that the stored state already reflects.
	Applied []EntryInfo
	// Tail is the entries after those.
	Tail []Entry
}
