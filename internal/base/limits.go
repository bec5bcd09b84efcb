package base

import "time"

// The limits that users can meet. docs/guarantees.md lists them.
const (
	// MaxKeyBytes bounds a key, and a field's name together with its table key.
	MaxKeyBytes = 4 << 10
	// MaxNameBytes bounds the name of a node, zone, space, machine or operation.
	MaxNameBytes = 128
	// MaxValueBytes bounds an argument and a result.
	MaxValueBytes = 4 << 20
	// MaxWriteBytes bounds what one command writes, names and values together.
	MaxWriteBytes = 16 << 20
	// MaxWrites bounds how often one command sets or deletes a field, so that its effects fit in a message.
	MaxWrites = 1 << 20
	// MaxIdempotencyKeyBytes bounds an idempotency key, and IdempotencyLife is how long one is remembered.
	// Replicas must agree on IdempotencyLife, so it changes only with the log's format version.
	MaxIdempotencyKeyBytes = 256
	IdempotencyLife        = 24 * time.Hour
	// MaxReplicas bounds a shard's voters.
	MaxReplicas = 9
	// MaxInitialShards bounds the shards that a space starts with, so that they fit in one of the
	// controller's commands.
	MaxInitialShards = 16384
	// MaxBoundaryBytes bounds their boundaries together. Each is stored twice, in that same command.
	MaxBoundaryBytes = 512 << 10
)

// The limits of the protocol.
const (
	// MaxParcelBytes bounds the packed calls of a parcel: the largest call and its framing.
	MaxParcelBytes = MaxValueBytes + 64<<10
	// MaxParcelCalls bounds the calls in a parcel.
	MaxParcelCalls = 4096
	// MaxRequestParcels bounds the parcels in one message of a stream.
	MaxRequestParcels = 8192
	// MaxResultsBytes is the size past which a receipt takes no more results. The calls left over
	// are answered with wire.Again.
	MaxResultsBytes = 4 << 20
	// MaxMessageBytes bounds a gRPC message. A sender stops adding to one at a quarter of this,
	// which leaves room for the largest entry, parcel or receipt.
	MaxMessageBytes = 32 << 20
)
