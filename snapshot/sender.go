package snapshot

import (
	"errors"
	"io"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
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

// Transfer says which shard a leader wants sent, and to whom.
type Transfer struct {
	Group    base.GroupID
	From, To base.Member
	Term     base.Term
}

// Sender is the leader's half of a transfer, which it carries through as many streams as it takes. The caller opens
// each stream with Offer, passes the receiver's agreement to Accepted, and sends what Next returns. However the stream
// ends, StreamEnded then decides what follows.
type Sender struct {
	env    *Env
	source *Source
	offer  *pb.SnapshotOffer

	// arrived is the chunks that the receiver last said it has, and stalls the times in a row that
	// this did not rise.
	arrived ChunkNumber
	stalls  int
	// deadline is when to give up. It is zero unless the transfer is cut.
	deadline time.Duration
	// failed is set once the source has failed, which another stream would not mend.
	failed bool
}

// Outcome is what follows the end of a stream. The zero value gives the transfer up.
type Outcome struct {
	// Staged is the snapshot's applied index, if the receiver has all of it.
	Staged base.Index
	// Resume says to open another stream after Wait.
	Resume bool
	Wait   time.Duration
}

// NewSender takes a view of the shard, which it holds until Close. The node must not have used id before.
func NewSender(env *Env, t Transfer, id uint64) (*Sender, error) {
	s := &Sender{env: env}
	var err error
	s.source, err = Open(env.State, t.Group, env.ChunkBytes)
	if err != nil {
		return nil, s.check(err)
	}
	s.offer = &pb.SnapshotOffer{
		FormatVersion: FormatVersion, State: s.source.State(), Transfer: id,
		From: wire.MemberProto(t.From), To: wire.MemberProto(t.To), Term: uint64(t.Term),
	}
	return s, nil
}

// Offer returns what to open a stream with.
func (s *Sender) Offer() *pb.SnapshotOffer { return proto.CloneOf(s.offer) }

// Accepted takes the receiver's agreement to the offer, with the first chunk that it lacks.
func (s *Sender) Accepted(first ChunkNumber) error {
	s.stalls++
	if first > s.arrived {
		s.stalls = 0
	}
	s.offer.Resumes, s.arrived, s.deadline = true, first, 0
	return s.check(s.source.seek(first))
}

// Next returns the chunk to send, which the caller owns, or io.EOF after the last.
func (s *Sender) Next() ([]byte, error) {
	chunk, err := s.source.Next()
	return chunk, s.check(err)
}

// StreamEnded takes the reason why a stream ended or could not be opened, which is nil if the receiver has staged
// the whole snapshot. The time now is on a clock that never goes back.
func (s *Sender) StreamEnded(err error, now time.Duration) Outcome {
	switch {
	case err == nil:
		return Outcome{Staged: base.Index(s.source.State().GetAppliedIndex())}
	case !s.offer.GetResumes():
		// Before the receiver has accepted there is nothing to save, and a later transfer would carry a newer state.
		return Outcome{}
	case s.failed || holdsNothing(err) || s.stalls >= maxStalls:
		return Outcome{}
	case s.deadline == 0:
		s.deadline = now + resumeTimeouts*s.env.ElectionTimeout
		return Outcome{Resume: true}
	default:
		return Outcome{Resume: now < s.deadline, Wait: s.env.ElectionTimeout / resumeTries}
	}
}

// holdsNothing reports whether err shows that the receiver holds nothing of the snapshot: it has said
// no, or its process is dead.
func holdsNothing(err error) bool {
	if refused := refusal.From(err); refused != nil {
		return refused.GetCode() != refusal.Unavailable
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// Close releases the view. It may be called again.
func (s *Sender) Close() { _ = s.check(s.source.Close()) }

// check returns an error of the source, after it has stopped the node if the fault is the disk's. The disk is not to
// blame if the shard has left the node, or if the receiver asks for a chunk that was never made.
func (s *Sender) check(err error) error {
	if err != nil && !errors.Is(err, io.EOF) {
		s.failed = true
		if !errors.Is(err, ErrNoShard) && !errors.Is(err, ErrCorrupt) {
			s.env.StorageFault(err)
		}
	}
	return err
}
