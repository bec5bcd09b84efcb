package snapshot

import (
	"errors"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// Receiver holds the snapshots that are arriving at a node, and keeps each from one stream to the
// next. It and its Streams are safe for concurrent use.
type Receiver struct {
	env *Env

	mu sync.Mutex
	// arrivals is oldest first. The host bounds those that have not ended.
	arrivals []*arrival
}

// arrival is one transfer.
type arrival struct {
	env   *Env
	id    transferID
	shard base.Descriptor
	term  base.Term
	// usesReserve is set if the disk was already full when the host let the snapshot in.
	usesReserve bool

	mu          sync.Mutex
	reservation Reservation
	stage       *Stage
	// stream is the only one that may touch the stage, and nil once the transfer has ended.
	stream *Stream
	// waiting means that stream was cut.
	waiting bool
}

type transferID struct {
	from   base.Member
	group  base.GroupID
	number uint64
}

// Stream is one connection's turn at a transfer. It must end with Close. A later
// stream or offer may take over at any time, and this one then changes nothing more.
type Stream struct {
	arrival *arrival
	first   ChunkNumber
}

// NewReceiver returns a receiver with no transfers.
func NewReceiver(env *Env) *Receiver { return &Receiver{env: env} }

// Accept starts a transfer or resumes one. An error is the answer to the sender.
func (r *Receiver) Accept(offer *pb.SnapshotOffer) (*Stream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = slices.DeleteFunc(r.arrivals, (*arrival).ended)
	shard := wire.DescriptorOf(offer.GetState().GetShard())
	id := transferID{wire.MemberOf(offer.GetFrom()), shard.Group, offer.GetTransfer()}
	if offer.GetResumes() {
		return r.resume(id)
	}

	fresh := &arrival{env: r.env, id: id, shard: shard, term: base.Term(offer.GetTerm()), usesReserve: r.env.DiskFull()}
	for _, a := range r.arrivals {
		a.abandonIf(func() bool { return a.givesWayTo(fresh) })
	}
	var err error
	fresh.reservation, err = r.env.Reserve(offer)
	if refusal.Is(err, refusal.Busy) && r.makeRoom() {
		fresh.reservation, err = r.env.Reserve(offer)
	}
	if err != nil {
		return nil, err
	}
	fresh.stage, err = r.env.NewStage(offer.GetState())
	if err != nil {
		fresh.reservation.Abandoned()
		return nil, fresh.explain(err)
	}
	r.arrivals = append(r.arrivals, fresh)
	return fresh.attach(), nil
}

// resume does not wait for the old stream to be cut, since the sender often finds out first.
func (r *Receiver) resume(id transferID) (*Stream, error) {
	if i := slices.IndexFunc(r.arrivals, func(a *arrival) bool { return a.id == id }); i >= 0 {
		a := r.arrivals[i]
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.stream != nil {
			r.env.Logger.Info(string(event.SnapshotResumed), "shard", id.group, "chunk", a.stage.number)
			return a.attach(), nil
		}
	}
	return nil, refusal.New(refusal.NotFound, "the receiver no longer has the start of the snapshot of shard %d", id.group)
}

// attach gives the transfer to a new stream.
func (a *arrival) attach() *Stream {
	a.stream, a.waiting = &Stream{a, a.stage.number}, false
	return a.stream
}

// makeRoom abandons the oldest transfer that waits, if there is one.
func (r *Receiver) makeRoom() bool {
	return slices.ContainsFunc(r.arrivals, func(a *arrival) bool { return a.abandonIf(func() bool { return a.waiting }) })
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
	a.abandon()
	return true
}

// abandon ends the transfer, removes its files and frees its span. The caller holds a.mu.
func (a *arrival) abandon() {
	if err := a.stage.Discard(); err != nil {
		a.env.StorageFault(err)
	}
	a.reservation.Abandoned()
	a.stream, a.stage = nil, nil
}

// explain turns a stage's failure into the answer to the sender. Damage to what was sent costs only this
// snapshot. Any other failure is the disk's, and stops the node.
func (a *arrival) explain(err error) error {
	if errors.Is(err, ErrCorrupt) {
		a.env.Logger.Warn("discarded a damaged snapshot", "error", base.PrivateQuotes(err.Error()))
		return refusal.New(refusal.Invalid, "%v", err)
	}
	a.env.StorageFault(err)
	return err
}

// First returns the chunk that the stream must start with.
func (s *Stream) First() ChunkNumber { return s.first }

// Add stages the next chunk. An error ends the stream, and is the answer to the sender.
func (s *Stream) Add(chunk []byte) error {
	return s.use(func(a *arrival) error { return a.stage.Add(chunk) })
}

// Finish follows the last chunk, and hands the stage to the host. Its errors are like Add's.
func (s *Stream) Finish() error {
	return s.use(func(a *arrival) error {
		err := a.stage.Finish()
		if err == nil {
			a.reservation.Staged(a.stage)
			a.stream, a.stage = nil, nil
		}
		return err
	})
}

// Close says that the connection has ended. If that leaves the transfer unfinished, it waits for another stream, and
// is abandoned if none comes. It waits twice as long as the sender tries, since the sender may learn of a cut much later.
func (s *Stream) Close() {
	a := s.arrival
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stream == s {
		a.waiting = true
		a.env.After(2*resumeTimeouts*a.env.ElectionTimeout, func() { a.abandonIf(func() bool { return a.stream == s }) })
	}
}

// use runs a step of staging if the transfer is still this stream's, and abandons the transfer if it cannot go on.
func (s *Stream) use(step func(*arrival) error) error {
	a := s.arrival
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stream != s {
		return refusal.New(refusal.Conflict, "a later stream has taken over the snapshot of shard %d", a.shard.Group)
	}
	// The controller's state is small, and without a controller nothing moves off a full disk.
	if a.env.DiskFull() && a.shard.Group != base.ControllerGroup && (!a.usesReserve || !a.env.ReserveLeft()) {
		a.abandon()
		return refusal.New(refusal.DiskFull, "the receiver's disk is too full for the snapshot")
	}
	if err := step(a); err != nil {
		a.abandon()
		return a.explain(err)
	}
	return nil
}
