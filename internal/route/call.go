package route

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Kind is what a call asks for.
type Kind uint8

const (
	// Command runs an operation that may write, at most once.
	Command Kind = iota
	// Query runs an operation that only reads.
	Query
	// Page fetches the next page of Request.Scan.
	Page
	// Describe looks the space up afresh, for Outcome.Space.
	Describe
	// Await waits until Key has left the revision Seen, for Length at most. It may end earlier for no reason. If it waits
	// for a lock, Argument may be the holder's ID.
	Await
	// Pause waits for Length, and concerns no space.
	Pause
	// Changes sends Request.Changes to the shard where its spans start, for Outcome.Changes.
	Changes
)

// Starter takes calls, as a Router does. It calls each one's Notify when that has finished, and never from within these
// methods. Abandon does nothing to a call that has finished.
type Starter interface {
	Start(*Call)
	Abandon(c *Call, reason error)
}

// Request is what a caller wants. The router reads Argument until the call has finished, and
// parcels hold copies of it.
type Request struct {
	Kind Kind
	// Read is for a Query or a Page.
	Read  sharddpb.Read
	Space string
	// SpaceID, if set, must be that space's, and not that of another of the same name.
	SpaceID base.SpaceID
	// Machine, if set, must be the one that serves the space.
	Machine   string
	Operation string
	Key       string
	Argument  []byte
	// IdempotencyKey, if not empty, is for a Command.
	IdempotencyKey string
	// Trace is nil unless the call belongs to a trace.
	Trace *tracecontext.Context
	Scan  *Scan
	// Changes must not be modified once the call has been started.
	Changes *sharddpb.ChangesAsk
	// These are for an Await or a Pause.
	Seen   base.Revision
	Length time.Duration
}

// Outcome is how a call ended.
type Outcome struct {
	Result  []byte
	Space   base.Space
	Changes *sharddpb.ChangesPage
	// Err is nil, a *calling.Failure, or wraps either calling.ErrNotApplied or calling.ErrUnknownOutcome.
	Err error
}

// Call is a request on its way. The driver allocates it, and may start it again once it has finished.
type Call struct {
	Request Request
	Outcome Outcome
	// Notify is for the driver to find its way back from a finished call. The router never calls it.
	Notify func()

	progress
}

// progress is the router's side of a call. A started call is in one queue or in one parcel.
type progress struct {
	queue      *queue
	prev, next *Call
	parcel     *parcel
	slot       int

	// A command is bound to these by its first attempt.
	session      *session
	older, newer *Call
	seq          base.Seq
	birth        base.Time

	// uncertain is set for good once an attempt at a command may have run, in the space sentTo.
	uncertain bool
	sentTo    base.SpaceID
	// restamped is set once the birth time has been refused.
	restamped bool
	// lackedRoom counts the attempts that a nearly full disk has refused, while it took others in their parcels.
	lackedRoom int

	// lostAt is how many locates its space had sent when the call began to wait for one, and
	// located is set once a later one has ended. Earlier answers may predate the call.
	lostAt  int
	located bool

	// wait is set while the call waits for its key.
	wait *wait
	// pauseEnds is when an Await or a Pause ends, and pausePlace its index in Router.pauses, plus one.
	pauseEnds  time.Duration
	pausePlace int

	// lostNode is the last node whose stream broke while it had the call.
	lostNode *node

	// cause is why the last attempt failed.
	cause error
}

// Check refuses a request that is past a limit. One such call would have its whole parcel refused.
func (q *Request) Check() error {
	if q.Kind == Pause {
		return nil
	}
	if err := checkName("space", q.Space); err != nil {
		return err
	}
	if q.Kind == Command || q.Kind == Query || q.Operation != "" {
		if err := checkName("operation", q.Operation); err != nil {
			return err
		}
	}
	key := len(q.Key)
	if q.Kind == Page {
		key = max(len(q.Scan.Start), len(q.Scan.End))
		if q.Scan.After != nil {
			key = max(key, len(*q.Scan.After))
		}
	}
	switch {
	case key > base.MaxKeyBytes:
		return refusal.New(refusal.Invalid, "the key is %d bytes, over the limit of %d", key, base.MaxKeyBytes)
	case len(q.Argument) > base.MaxValueBytes && (!wire.BuiltIn(q.Operation) || len(q.Argument) > base.MaxEnvelopeBytes):
		return refusal.New(refusal.Invalid, "the argument is %d bytes, over the limit of %d", len(q.Argument), base.MaxValueBytes)
	case len(q.IdempotencyKey) > base.MaxIdempotencyKeyBytes:
		return refusal.New(refusal.Invalid, "the idempotency key is %d bytes, over the limit of %d", len(q.IdempotencyKey), base.MaxIdempotencyKeyBytes)
	case q.Read < sharddpb.Read_READ_UNSPECIFIED || q.Read > sharddpb.Read_READ_LEASE:
		return refusal.New(refusal.Invalid, "unknown read mode: use linearizable, lease, log or stale")
	}
	return nil
}

func checkName(what, name string) error {
	switch {
	case name == "":
		return refusal.New(refusal.Invalid, "the %s's name is empty", what)
	case len(name) > base.MaxNameBytes:
		return refusal.New(refusal.Invalid, "the %s's name is %d bytes, over the limit of %d", what, len(name), base.MaxNameBytes)
	case !utf8.ValidString(name):
		return refusal.New(refusal.Invalid, "the %s's name %q is not UTF-8", what, name)
	}
	return nil
}

// Fits refuses a request that was not meant for space.
func (q *Request) Fits(space base.Space) error {
	switch {
	case q.Machine != "" && q.Machine != space.Machine:
		return refusal.New(refusal.Invalid, "space %q is served by machine %q, not %q: use a space made for that machine",
			space.Name, space.Machine, q.Machine)
	case q.SpaceID != 0 && q.SpaceID != space.ID:
		return refusal.New(refusal.NotFound, "space %q is not the one of that name that the call is for", space.Name)
	case q.Kind == Page && q.Scan.space != 0 && q.Scan.space != space.ID:
		return refusal.New(refusal.NotFound, "space %q was dropped during the scan", space.Name)
	case q.Kind == Page && space.Hashed && q.Scan.resumesByStart():
		return refusal.New(refusal.Invalid, "space %q is in the order of its keys' hashes, so a scan that resumes by Keys.Start "+
			"would miss keys: resume with machine.After(lastKey), and pick keys with machine.Prefix", space.Name)
	}
	return nil
}

// Failed wraps cause in calling.ErrUnknownOutcome if the call may have taken effect, and otherwise in
// calling.ErrNotApplied.
func Failed(uncertain bool, cause error) error {
	if uncertain {
		return fmt.Errorf("%w: %w", calling.ErrUnknownOutcome, cause)
	}
	return fmt.Errorf("%w: %w", calling.ErrNotApplied, cause)
}

// recorded reports whether status is an outcome other than a wait, which every attempt gets alike.
func recorded(status wire.Status) bool { return status <= wire.Invalid }

// OutcomeOf unpacks a recorded result. The outcome shares its receipt's memory, since whoever decodes
// it copies it anyway.
func OutcomeOf(machine string, result wire.Result) Outcome {
	switch result.Status {
	case wire.OK:
		return Outcome{Result: result.Value}
	case wire.Failed:
		name, text := result.Failure()
		return Outcome{Err: &calling.Failure{Machine: machine, Name: name, Message: text}}
	case wire.Panicked:
		return Outcome{Err: &calling.Failure{Machine: machine, Message: string(result.Value), Panicked: true}}
	case wire.Waiting:
		return Outcome{Err: Failed(false, refusal.New(refusal.Invalid, "the query chose to wait, which it cannot do in a scan"))}
	default:
		return Outcome{Err: Failed(false, refusal.New(refusal.Invalid, "%s", result.Value))}
	}
}
