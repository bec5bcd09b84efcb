package wire

// ProtocolVersion is the version of the gRPC services and of all that is packed inside them.
const ProtocolVersion = 1

// The gRPC metadata by which a caller names whom it means to reach. Anyone else refuses the call.
//
// A node that calls another also sends these, which package rpc/peer declares:
//
//	shardd-protocol         its ProtocolVersion, in decimal; none means 1
//	shardd-sender-bin       its count of starts and then its Node, in at most 512 bytes
//	shardd-generation       how many recoveries it has been through
//	shardd-cluster-version  the highest that it can run; none means 1
//	shardd-lane             "control" or "bulk", on a stream of frames
const (
	// MetadataCluster holds a cluster's ID, in hex.
	MetadataCluster = "shardd-cluster"
	// MetadataNode holds a node's ID, in decimal.
	MetadataNode = "shardd-node"
)
