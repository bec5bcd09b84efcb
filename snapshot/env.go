package snapshot

import (
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// Env is what a node gives its Senders and its Receiver. They reach the disk, the host and the clock through it
// alone, so the simulator can stand in for a node.
type Env struct {
	State           *statedb.DB
	ChunkBytes      int
	ElectionTimeout time.Duration
	Logger          *slog.Logger

	// Reserve asks the host to keep an offered shard's span free. An error refuses the offer.
	Reserve func(*pb.SnapshotOffer) (Reservation, error)
	// NewStage makes a stage in the node's staging directory.
	NewStage func(*pb.ShardState) (*Stage, error)
	// DiskFull reports whether the disk is too full to stage more.
	DiskFull func() bool
	// ReserveLeft reports whether a disk that is so full still has room for a snapshot that Reserve has let in.
	ReserveLeft func() bool
	// After calls f once wait has passed, or sooner if the node is stopping. It must not wait for f itself.
	After func(wait time.Duration, f func())
	// StorageFault stops the node because its disk has failed.
	StorageFault func(error)
}

// Reservation is the host's promise to keep a span free. The Receiver calls exactly one of its functions.
type Reservation struct {
	// Staged hands the host the whole snapshot, to install or to discard.
	Staged func(*Stage)
	// Abandoned frees the span.
	Abandoned func()
}
