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

// MessageKind says what a message asks or answers. The values are sent, so they never change.
type MessageKind uint8

// Each request is followed by its reply.
const (
	MsgAppend MessageKind = iota + 1
	MsgAppendReply
	MsgHeartbeat
	MsgHeartbeatReply
	MsgPreVote
	MsgPreVoteReply
	MsgVote
	MsgVoteReply
	MsgReadIndex
	MsgReadIndexReply
	// MsgTimeoutNow tells the target of a transfer to campaign.
	MsgTimeoutNow
)

// ReadID matches a read's confirmation to its request.
type ReadID uint64

// Message passes between two replicas of a group. It may be lost, delayed, repeated or reordered.
type Message struct {
	Kind     MessageKind
	From, To base.Member
	Term     base.Term
	// Log is the entry before Entries in an append, a candidate's last entry in a request for a
	// vote, and the index concerned in a reply.
	Log EntryID
	// Hint is where the leader should look next, in a refused append.
	Hint   EntryID
	Commit base.Index
	// Floor is the index that, as the leader knows, no member needs the log up to.
	Floor base.Index
	Read  ReadID
	// Refused marks a reply that says no.
	Refused bool
	// Transfer marks a request for a vote that the leader asked for, which overrides stickiness.
	Transfer bool
	// Sleep marks a heartbeat that tells the follower to sleep, and a reply that says that it does.
	Sleep bool
	// Passive marks an acknowledgement or a heartbeat's reply from a replica that would not campaign.
	Passive bool
	Entries []Entry
}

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
