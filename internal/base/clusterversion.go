package base

// ClusterVersion names one set of formats and of rules for applying entries. A cluster's version rises
// only once all its nodes can run the new one. Each shard then follows, at an entry of its own log,
// and calls the version that it has reached its format.
type ClusterVersion uint32

const (
	// ClusterV1 is the first release's.
	ClusterV1 ClusterVersion = 1
	// ClusterV2 logs a handler's effects in place of its command, and has messages, transactions and cuts.
	// docs/formats.md lists all that it changes.
	ClusterV2 ClusterVersion = 2
	// NewestClusterVersion is the highest that this build can run.
	NewestClusterVersion = ClusterV2
)

// ClusterVersionOf is the inverse of Field.
func ClusterVersionOf(field uint32) ClusterVersion { return max(ClusterVersion(field), ClusterV1) }

// Field returns v as a protobuf field. The first version leaves the field unset, since the first
// release refuses stored messages that have it.
func (v ClusterVersion) Field() uint32 {
	if v <= ClusterV1 {
		return 0
	}
	return uint32(v)
}
