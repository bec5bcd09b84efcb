package snapshot

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// Landing is what a node has set aside for a snapshot: its span, and a stage. Exactly one of its
// functions is called, and takes the stage back.
type Landing struct {
	Stage             *Stage
	Staged, Abandoned func()
}

// Receiver holds the snapshots that are arriving at a node, and keeps each from one stream to the
// next. It and its Streams are safe for concurrent use.
type Receiver struct {
	reserve         func(*pb.SnapshotOffer) (Landing, error)
	electionTimeout time.Duration

	mu sync.Mutex
	// arrivals is oldest first. reserve bounds those that have not ended.
	arrivals []*arrival
}

// arrival is one transfer.
type arrival struct {
	id    transferID
	shard base.Descriptor
	term  base.Term

	mu      sync.Mutex
	landing Landing
	// stream is the only one that may touch the landing, and nil once the transfer has ended.
	stream *Stream
	// waiting means that stream was cut.
	waiting bool
}

type transferID struct {
	from   base.Member
	group  base.GroupID
	number uint64
}

// Stream is one connection's turn at a transfer. It must end with Finish, Abandon or Cut. A later
// stream or offer may take over at any time, and this one then changes nothing more.
type Stream struct {
	arrival *arrival
	first   ChunkNumber
	wait    time.Duration
}

// NewReceiver returns a receiver that calls reserve for each fresh offer. An error from it refuses
// the offer.
func NewReceiver(reserve func(*pb.SnapshotOffer) (Landing, error), electionTimeout time.Duration) *Receiver {
	return &Receiver{reserve: reserve, electionTimeout: electionTimeout}
}

// Accept starts a transfer or resumes one.
func (r *Receiver) Accept(offer *pb.SnapshotOffer) (*Stream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = slices.DeleteFunc(r.arrivals, (*arrival).ended)
	shard := wire.DescriptorOf(offer.GetState().GetShard())
	id := transferID{wire.MemberOf(offer.GetFrom()), shard.Group, offer.GetTransfer()}
	if offer.GetResumes() {
		return r.resume(id)
	}

	fresh := &arrival{id: id, shard: shard, term: base.Term(offer.GetTerm())}
	for _, a := range r.arrivals {
		a.abandonIf(func() bool { return a.givesWayTo(fresh) })
	}
	var err error
	fresh.landing, err = r.reserve(offer)
	if isBusy(err) && r.makeRoom() {
		fresh.landing, err = r.reserve(offer)
	}
	if err != nil {
		return nil, err
	}
	r.arrivals = append(r.arrivals, fresh)
	return r.attach(fresh), nil
}

// resume does not wait for the old stream to be cut, since the sender often finds out first.
func (r *Receiver) resume(id transferID) (*Stream, error) {
	if i := slices.IndexFunc(r.arrivals, func(a *arrival) bool { return a.id == id }); i >= 0 {
		a := r.arrivals[i]
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.stream != nil {
			return r.attach(a), nil
		}
	}
	return nil, refusal.New(refusal.NotFound, "the receiver no longer has the start of the snapshot of shard %d", id.group)
}

func (r *Receiver) attach(a *arrival) *Stream {
	// Twice the sender's time, since the sender may learn of a cut much later.
	a.stream, a.waiting = &Stream{a, a.landing.Stage.number, 2 * resumeTimeouts * r.electionTimeout}, false
	return a.stream
}

// makeRoom abandons the oldest transfer that waits, if there is one.
func (r *Receiver) makeRoom() bool {
	return slices.ContainsFunc(r.arrivals, func(a *arrival) bool { return a.abandonIf(func() bool { return a.waiting }) })
}

func isBusy(err error) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.GetCode() == refusal.Busy
}

// givesWayTo keeps a sender that may be dead from delaying a live one. A stream can look open long
// after its sender has gone, but a leader sends a replica one snapshot at a time, so an offer of the
// same term or a later one shows that it is over.
func (a *arrival) givesWayTo(fresh *arrival) bool {
	if a.shard.Group == fresh.shard.Group {
		return a.waiting || fresh.term >= a.term
	}
	return a.waiting && a.shard.Space.ID == fresh.shard.Space.ID && a.shard.Span.Overlaps(fresh.shard.Span)
}

func (a *arrival) ended() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stream == nil
}

func (a *arrival) abandonIf(holds func() bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stream == nil || !holds() {
		return false
	}
	a.end(a.landing.Abandoned)
	return true
}

func (a *arrival) end(giveBack func()) {
	a.stream, a.landing = nil, Landing{}
	giveBack()
}

// First returns the chunk that the stream must start with.
func (s *Stream) First() ChunkNumber { return s.first }

// Add stages the next chunk. An error ends the stream. It is a *refusal.Error if another stream has
// taken over, and otherwise the Stage's.
func (s *Stream) Add(chunk []byte) error {
	return s.use(func(a *arrival) error { return a.landing.Stage.Add(chunk) })
}

// Finish follows the last chunk, and hands the stage over. Its errors are like Add's.
func (s *Stream) Finish() error {
	return s.use(func(a *arrival) error {
		err := a.landing.Stage.Finish()
		if err == nil {
			a.end(a.landing.Staged)
		}
		return err
	})
}

// Cut says that the connection broke. The transfer waits for another stream, and the caller calls
// Abandon after the time that is returned.
func (s *Stream) Cut() time.Duration {
	_ = s.use(func(a *arrival) error { // It fails only if there is nothing left to wait for.
		a.waiting = true
		return nil
	})
	return s.wait
}

// Abandon ends the transfer, unless another stream has resumed it.
func (s *Stream) Abandon() { s.arrival.abandonIf(func() bool { return s.arrival.stream == s }) }

func (s *Stream) use(step func(*arrival) error) error {
	a := s.arrival
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stream != s {
		return refusal.New(refusal.Conflict, "a later stream has taken over the snapshot of shard %d", a.shard.Group)
	}
	err := step(a)
	if err != nil {
		a.end(a.landing.Abandoned)
	}
	return err
}
