package base

import "encoding/hex"

type (
	// NodeID names a data directory. It is drawn at random, from 1 to MaxNodeID, when the
	// directory is made, so a wiped node cannot come back as its former self.
	NodeID uint64
	// SpaceID names a space. A space that is dropped and made again gets a new one.
	SpaceID uint64
	// GroupID names a Raft group and the shard that it serves.
	GroupID uint64
	// ReplicaID names one member of a group. A group never gives the same one out twice.
	ReplicaID uint64
	// OpID names a controller operation.
	OpID uint64

	// Term is a Raft term.
	Term uint64
	// Index is a place in a group's log.
	Index uint64
	// Epoch is a shard's version. A split or a merge raises it.
	Epoch uint64
	// Revision counts a shard's writes.
	Revision uint64
	// Version is a machine's version, from FirstVersion.
	Version uint32
	// Seq numbers the commands sent under one ClientID, from 1.
	Seq uint64

	// ClusterID is drawn at random when a cluster is founded, but for the bit that Leases reads.
	// The zero value is no cluster.
	ClusterID [16]byte
	// ClientID is drawn at random by a client, and names its reply record in a shard.
	ClientID [16]byte
	// TransactionID is drawn at random for each attempt at a transaction.
	TransactionID [16]byte
	// CutID is drawn at random for each attempt to see several shards at one moment. It is never zero.
	CutID uint64
)

const (
	// MaxNodeID keeps node IDs exact as JSON numbers.
	MaxNodeID NodeID = 1<<53 - 1

	// NoMoreReplicas is the tombstone of a group that has ended.
	NoMoreReplicas ReplicaID = 1<<64 - 1

	// ControllerGroup is the group that runs the controller's machine.
	ControllerGroup GroupID = 1
	// ControllerSpace is the space that ControllerGroup serves. Users never see it.
	ControllerSpace SpaceID = 1

	// FirstVersion is that of a machine that names none.
	FirstVersion Version = 1

	// InitialIndex is where a new shard's state stands. It is above zero so that no log reaches
	// back to a replica with no state, which is therefore always offered a snapshot.
	InitialIndex Index = 1
	// InitialTerm is the term of InitialIndex.
	InitialTerm Term = 1
)

func (c ClusterID) String() string { return hex.EncodeToString(c[:]) }

// IsZero reports whether c names no cluster.
func (c ClusterID) IsZero() bool { return c == ClusterID{} }

// Leases reports whether the cluster was founded with leases on. Nodes store the ID before they vote
// and talk only to those that have the same, so no two can differ on this.
func (c ClusterID) Leases() bool { return c[len(c)-1]&1 != 0 }

// WithLeases returns c with leases on or off.
func (c ClusterID) WithLeases(on bool) ClusterID {
	if on != c.Leases() {
		c[len(c)-1] ^= 1
	}
	return c
}
