package sim

import (
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/machine"
)

// The operations that use timers, waits and idempotency keys. They have keys of their own.
const (
	// opGive counts up, and has an idempotency key.
	opGive = "give"
	// opFollow and opPeek wait, as a command and as a query, until the count is above their argument.
	opFollow = "follow"
	opPeek   = "peek"
	// opArm sets the key's timer, opDisarm cancels it, and opAwait waits until it is not set.
	opArm    = "arm"
	opDisarm = "disarm"
	opAwait  = "await"
	// opExpire has the key deleted later, and opExpiring returns 1 until then.
	opExpire   = "expire"
	opExpiring = "expiring"
)

// addErrands adds operations that check their key's timers against what its fields say of them.
func addErrands(m *machine.Machine, o *oracle) {
	given := machine.NewValue[int](m, "given")
	due, expires := machine.NewValue[base.Time](m, "due"), machine.NewValue[base.Time](m, "expires")

	addRounds(m)

	timer := machine.NewTimer(m, "ring", func(tx *machine.Tx) error {
		at, set := due.Lookup(tx)
		// A restore may set a copy's timers back, but not the times that its fields hold.
		inTime := at <= base.TimeOf(tx.Now()) || strings.HasPrefix(o.running.Space.Name, copyPrefix)
		o.holds(set && inTime, "the timer of key %q fired at %v, and was set (%v) for %v", tx.Key(), tx.Now(), set, at.Std())
		o.w.reach(timerFired)
		due.Delete(tx)
		return nil
	})
	command := func(name string, handler func(tx *machine.Tx, arg int) (int, error)) {
		machine.NewCommand(m, name, func(tx *machine.Tx, arg int) (int, error) {
			for _, field := range [...]*machine.Value[base.Time]{due, expires} {
				if at, set := field.Lookup(tx); set {
					o.holds(at > base.TimeOf(tx.Now()), "at %v key %q still has a timer for %v", tx.Now(), tx.Key(), at.Std())
				}
			}
			return handler(tx, arg)
		})
	}
	later := func(tx *machine.Tx, field *machine.Value[base.Time], millis int) time.Time {
		at := tx.Now().Add(time.Duration(millis) * time.Millisecond)
		field.Set(tx, base.TimeOf(at))
		return at
	}
	command(opGive, func(tx *machine.Tx, id int) (int, error) {
		o.gave(id, tx.NextRevision())
		given.Set(tx, given.Get(tx)+1)
		return given.Get(tx), nil
	})
	command(opArm, func(tx *machine.Tx, millis int) (int, error) {
		timer.Set(tx, later(tx, due, millis))
		return 0, nil
	})
	command(opDisarm, func(tx *machine.Tx, _ int) (int, error) {
		timer.Cancel(tx)
		due.Delete(tx)
		return 0, nil
	})
	command(opExpire, func(tx *machine.Tx, millis int) (int, error) {
		tx.ExpireAt(later(tx, expires, millis))
		return 0, nil
	})
	command(opFollow, func(tx *machine.Tx, seen int) (int, error) {
		if given.Get(tx) <= seen {
			given.Set(tx, -1) // waiting must undo this
			return 0, tx.Wait(time.Time{})
		}
		return given.Get(tx), nil
	})
	machine.NewQuery(m, opPeek, func(v *machine.View, seen int) (int, error) {
		if given.Get(v) <= seen {
			return 0, v.Wait(time.Time{})
		}
		return given.Get(v), nil
	})
	machine.NewQuery(m, opExpiring, func(v *machine.View, _ int) (int, error) {
		if _, set := expires.Lookup(v); set {
			return 1, nil
		}
		return 0, nil
	})
	machine.NewQuery(m, opAwait, func(v *machine.View, patience int) (int, error) {
		if _, set := due.Lookup(v); !set {
			return 0, nil
		}
		return 0, v.Wait(v.Now().Add(time.Duration(patience) * time.Millisecond))
	})
}

// holds is a check inside a handler, whose panics the engine would take for a result.
func (o *oracle) holds(ok bool, format string, args ...any) {
	if !ok && !o.abandoned {
		o.w.after(0, func() { o.w.fail(format, args...) })
	}
}

// gave checks that an idempotency key's command runs once. Its revision tells a second replica's run
// from a second run.
func (o *oracle) gave(id int, revision uint64) {
	o.onCommit(subject{opGive, id}, func() {
		first, ran := o.gifts[id]
		o.holds(!ran || first == revision, "the command with idempotency key %d ran at revisions %d and %d", id, first, revision)
		if !ran && !o.abandoned {
			o.gifts[id] = revision
		}
	})
}
