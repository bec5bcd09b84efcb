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
	// MaxSends bounds the messages that one command sends.
	MaxSends = 10_000
	// MaxTransactionKeys bounds the keys that a transaction touches, and MaxTransactionKeyBytes their size together.
	MaxTransactionKeys     = 10_000
	MaxTransactionKeyBytes = 1000 * MaxKeyBytes
	// MaxTransactionBytes bounds what a transaction writes and sends.
	MaxTransactionBytes = 16 << 20
	// MaxKeyCalls bounds the calls of a transaction that change any one key. Each is run over all those before it.
	MaxKeyCalls = 1000
	// MaxTransactionTime bounds how long a transaction holds its locks, and TransactionLease how long it does so
	// after its client was last heard.
	MaxTransactionTime = time.Minute
	TransactionLease   = 5 * time.Second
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
	// MaxEnvelopeBytes bounds the argument of a built-in command, which may wrap a machine's argument or list a
	// transaction's keys.
	MaxEnvelopeBytes = MaxValueBytes + 56<<10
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

// These bound the time for which a space may keep its changes.
const (
	MinKeepChanges = time.Second
	MaxKeepChanges = 30 * 24 * time.Hour
)
