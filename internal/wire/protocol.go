package wire

// ProtocolVersion is the version of the gRPC services and of all that is packed inside them.
const ProtocolVersion = 1

// The gRPC metadata by which a caller names whom it means to reach. Anyone else refuses the call.
const (
	// MetadataCluster holds a cluster's ID, in hex.
	MetadataCluster = "shardd-cluster"
	// MetadataNode holds a node's ID, in decimal.
	MetadataNode = "shardd-node"
)
