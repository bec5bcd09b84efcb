package wire

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// Lane is one of the connections between two nodes. Order holds within a lane, not between lanes.
type Lane uint8

const (
	// Control carries what is small and must not queue behind entries: heartbeats and votes.
	Control Lane = iota
	// Bulk carries appends and their replies, and notes that may be large.
	Bulk
	// Lanes is the number of lanes.
	Lanes
)

// Envelope is a Raft message and the group that it belongs to.
type Envelope struct {
	Group base.GroupID
	raft.Message
}

// Frame is what one node sends to another at one time. Nothing in it changes once it is sent.
type Frame struct {
	Messages []Envelope
	Notes    []*pb.Note
}
