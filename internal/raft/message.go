package raft

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
)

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

func (k MessageKind) String() string {
	if k < MsgAppend || k > MsgTimeoutNow {
		return fmt.Sprintf("message of kind %d", uint8(k))
	}
	return [...]string{
		"append", "append reply", "heartbeat", "heartbeat reply", "pre-vote", "pre-vote reply",
		"vote", "vote reply", "read index", "read index reply", "timeout now",
	}[k-MsgAppend]
}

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
	// TruncateTo is how far every member may truncate its log, since the leader knows that all have those
	// entries.
	TruncateTo base.Index
	Read       ReadID
	// Refused marks a reply that says no.
	Refused bool
	// Transfer marks a request for a vote that the last leader asked for. Voters answer it even while they
	// hear that leader.
	Transfer bool
	// Sleep marks a heartbeat that tells the follower to sleep, and a reply that says that it does.
	Sleep bool
	// Passive marks an acknowledgement or a heartbeat's reply from a replica that would not campaign.
	Passive bool
	Entries []Entry
}

// wellFormed checks all that can be checked without knowing the receiver's state.
func (m *Message) wellFormed() bool {
	if m.Kind < MsgAppend || m.Kind > MsgTimeoutNow || m.From.Replica == 0 || m.Term == 0 {
		return false
	}
	prev := m.Log
	for i := range m.Entries {
		e := &m.Entries[i]
		if e.Index == 0 || e.Index != prev.Index+1 || e.Term < prev.Term || e.Kind > EntryStructural {
			return false
		}
		if e.Kind == EntryConfig && (e.Config == nil || e.Config.Index != e.Index || len(e.Config.Voters) == 0) {
			return false
		}
		prev = e.EntryID
	}
	return prev.Term <= m.Term
}
