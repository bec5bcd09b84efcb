package snapshot

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/pb"
)

const (
	// resumeTimeouts is for how many election timeouts a sender tries to resume. Meanwhile it holds a
	// view of the DB, the log that follows it, and one of its node's few places for a transfer.
	resumeTimeouts = 10
	// resumeTries is how often it tries in one election timeout.
	resumeTries = 10
	// maxStalls ends a transfer whose streams keep opening, and breaking before a chunk gets through.
	maxStalls = 8
)

// Sender carries one Source through as many streams as it takes. Each stream starts with Offer and,
// if the receiver agrees, Accepted. The Source's chunks follow, until their end or Cut.
type Sender struct {
	source          *Source
	offer           *pb.SnapshotOffer
	electionTimeout time.Duration

	// arrived is the chunks that the receiver last said it has, and stalls the times in a row that
	// this did not rise.
	arrived ChunkNumber
	stalls  int
	// deadline is when to give up. It is zero unless the transfer is cut.
	deadline time.Duration
}

// NewSender starts a transfer. offer has its members, its term, and a transfer ID that the node has
// not used before. The caller still closes source.
func NewSender(source *Source, offer *pb.SnapshotOffer, electionTimeout time.Duration) *Sender {
	offer.FormatVersion, offer.State = FormatVersion, source.State()
	return &Sender{source: source, offer: offer, electionTimeout: electionTimeout}
}

// Offer returns what to open a stream with.
func (s *Sender) Offer() *pb.SnapshotOffer { return proto.CloneOf(s.offer) }

// Accepted makes next the Source's next chunk. An error that wraps ErrCorrupt is the receiver's
// fault, and any other is the disk's.
func (s *Sender) Accepted(next ChunkNumber) error {
	s.stalls++
	if next > s.arrived {
		s.stalls = 0
	}
	s.offer.Resumes, s.arrived, s.deadline = true, next, 0
	return s.source.seek(next)
}

// Cut says that a stream broke or could not be opened, at now on a clock that never goes back. It
// reports whether to open another, and after how long. Before the receiver has accepted there is
// nothing to save, and a later transfer would carry a newer state.
func (s *Sender) Cut(now time.Duration) (wait time.Duration, resume bool) {
	switch {
	case !s.offer.GetResumes() || s.stalls >= maxStalls:
		return 0, false
	case s.deadline == 0:
		s.deadline = now + resumeTimeouts*s.electionTimeout
		return 0, true
	default:
		return s.electionTimeout / resumeTries, now < s.deadline
	}
}
