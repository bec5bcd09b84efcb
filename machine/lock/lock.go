package lock

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/machine"
)

// The bounds of a time to live. One outside them is most likely a number in the wrong unit.
const (
	MinTTL = 100 * time.Millisecond
	MaxTTL = 30 * 24 * time.Hour
)

// Machine is the machine named "lock". Every node runs it unless given another of that name.
var Machine = machine.New("lock")

var (
	// ErrHeld means that the lock has a holder, or waiters whose turn comes first.
	ErrHeld = machine.NewError(Machine, "lock is held")
	// ErrNotHeld means that a token is not the holder's: it expired, was released, or never was.
	ErrNotHeld = machine.NewError(Machine, "lock is not held with that token")
	// ErrTTL means that a time to live is not from MinTTL to MaxTTL.
	ErrTTL = machine.NewError(Machine, "invalid TTL")
	// ErrQueueFull means that the lock has MaxWaiters already.
	ErrQueueFull = machine.NewError(Machine, "too many waiters")
)

// state is a lock. One with no holder and no waiters is not stored.
type state struct {
	// Token is the holder's, or zero if the lock is free.
	Token   uint64        `json:"token,omitzero"`
	TTL     time.Duration `json:"ttl,omitzero"`
	Waiters int           `json:"waiters,omitzero"`
	// RollCall names the roll call under way, or is zero. Only a free lock has one.
	RollCall uint64 `json:"roll_call,omitzero"`
}

var (
	stored = machine.NewValue[state](Machine, "s")
	// alarm ends the TTL of a lock that is held, and the time to take one that is free. A renewal
	// moves only this, so it wakes no waiter.
	alarm = machine.NewTimer(Machine, "alarm", ring)
)

var (
	acquireCommand = machine.NewCommand(Machine, "acquire", acquire)
	renewCommand   = machine.NewCommand(Machine, "renew", renew)
	releaseCommand = machine.NewCommand(Machine, "release", release)
	statusQuery    = machine.NewQuery(Machine, "status", status)
)

// Status is a lock as it stands.
type Status struct {
	// Token is the holder's, or zero if there is none.
	Token uint64 `json:"token"`
	// Waiters is the length of its queue.
	Waiters int `json:"waiters"`
}

type none = struct{}

type terms struct {
	TTL lifetime `json:"ttl" machine:"duration"`
}

func acquire(tx *machine.Tx, arg terms) (uint64, error) {
	if err := arg.TTL.check(); err != nil {
		return 0, err
	}
	s := stored.Get(tx)
	if s.Token != 0 || s.Waiters > 0 {
		return 0, ErrHeld
	}
	return grant(tx, s, arg.TTL), nil
}

// grant takes the token from the key's revision, which rises even across the key's deletion.
func grant(tx *machine.Tx, s state, ttl lifetime) uint64 {
	s = state{Token: tx.NextRevision(), TTL: time.Duration(ttl), Waiters: s.Waiters}
	stored.Set(tx, s)
	alarm.Set(tx, tx.Now().Add(s.TTL))
	return s.Token
}

func renew(tx *machine.Tx, token uint64) (none, error) {
	s, err := heldWith(tx, token)
	if err == nil {
		alarm.Set(tx, tx.Now().Add(s.TTL))
	}
	return none{}, err
}

func release(tx *machine.Tx, token uint64) (none, error) {
	s, err := heldWith(tx, token)
	if err == nil && save(tx, state{Waiters: s.Waiters}) {
		alarm.Set(tx, tx.Now().Add(turnTime))
	}
	return none{}, err
}

func ring(tx *machine.Tx) error {
	s := stored.Get(tx)
	next, wait := state{Waiters: s.Waiters}, turnTime
	if s.Token == 0 {
		next, wait = callRoll(tx, s), rollCallTime
	}
	if save(tx, next) {
		tx.Again(tx.Now().Add(wait))
	}
	return nil
}

func status(v *machine.View, _ none) (Status, error) {
	s := stored.Get(v)
	return Status{Token: s.Token, Waiters: s.Waiters}, nil
}

// heldWith does not name the holder's token in its error, or a stale holder might take that up.
func heldWith(tx *machine.Tx, token uint64) (state, error) {
	switch s := stored.Get(tx); {
	case s.Token == 0:
		return s, ErrNotHeld.With("nobody holds it")
	case s.Token != token:
		return s, ErrNotHeld.With("it has another holder")
	default:
		return s, nil
	}
}

// save stores s, and reports whether there was anything to keep.
func save(tx *machine.Tx, s state) bool {
	if s.Token == 0 && s.Waiters == 0 {
		tx.DeleteKey()
		return false
	}
	stored.Set(tx, s)
	return true
}

// lifetime is a TTL, which JSON has as text with a unit. Its UnmarshalJSON reads logged calls, so it must
// not change. The tag on its fields lets callers write "1d" too.
type lifetime time.Duration

func (l lifetime) check() error {
	if ttl := time.Duration(l); ttl < MinTTL || ttl > MaxTTL {
		return ErrTTL.With(fmt.Sprintf("%v is not from %v to 30 days", ttl, MinTTL))
	}
	return nil
}

func (l lifetime) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(l).String()) }

func (l *lifetime) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if ttl, err := time.ParseDuration(text); err == nil {
			*l = lifetime(ttl)
			return nil
		}
	}
	return errors.New(`give "ttl" as a time with its unit, such as "500ms", "10s" or "2h"`)
}
