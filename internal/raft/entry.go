package raft

import "github.com/shardd/shardd/internal/base"

// EntryKind says what an entry holds. The values are stored and sent, so they never change.
type EntryKind uint8

const (
	// EntryNoop opens a leader's term.
	EntryNoop EntryKind = iota
	// EntryCommands holds clients' commands.
	EntryCommands
	// EntryConfig holds a new membership.
	EntryConfig
	// EntryStructural holds any other change to the shard itself, such as a split. The core lets
	// only one EntryConfig or EntryStructural be under way at a time.
	EntryStructural
)

// EntryID names an entry. Two entries with the same ID are the same entry.
type EntryID struct {
	Index base.Index
	Term  base.Term
}

// Entry is one record of the log. Data and Config are shared and never changed.
type Entry struct {
	EntryID
	Kind EntryKind
	Data []byte
	// Config is set, in place of Data, in an EntryConfig. Its Index is the entry's.
	Config *base.Config
}

// entryOverhead stands for an entry's header in byte budgets, so that empty entries count too.
const entryOverhead = 48

// Size is the entry's weight in byte budgets.
func (e Entry) Size() int { return entryOverhead + len(e.Data) }
