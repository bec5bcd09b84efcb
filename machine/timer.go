package machine

import (
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// Timer runs a handler on a key at a set time. Every key has its own setting of each Timer. A
// setting is not a field: it neither makes the key exist nor changes its revision.
type Timer struct {
	machine *Machine
	name    string
}

// NewTimer registers a timer. It panics if the name is bad or belongs to another timer.
//
// The handler runs once for each setting, through the log, at or soon after its time. It follows
// the rules of a command, but has no caller: an error, a panic or a Wait undoes its writes and is
// reported to nobody, and the setting is spent all the same.
func NewTimer(m *Machine, name string, handler func(tx *Tx) error) *Timer {
	r := register(m, "timer", name)
	r.checkName()
	if handler == nil {
		r.refuse("its handler is nil")
	}
	r.claim("timer")
	t := &Timer{machine: m, name: name}
	m.engine().AddTimer(&definition.Operation{Name: name, Run: func(store definition.Store, _ []byte) wire.Result {
		tx := &Tx{view: View{machine: m, store: store}, firing: t}
		defer tx.view.close()
		err := handler(tx)
		if _, waits := errors.AsType[waiting](err); waits {
			return wire.Failure("", "a timer's handler cannot Wait: use Tx.Again")
		}
		if err != nil {
			return m.failed(err)
		}
		return wire.Result{Status: wire.OK}
	}})
	return t
}

// Set makes the timer fire on tx's key at the given time, in place of any earlier setting. A time
// that has passed fires as soon as it can, after this command.
func (t *Timer) Set(tx *Tx, at time.Time) { t.open(tx).SetTimer(t.name, moment("Timer.Set", at)) }

// Cancel unsets the timer on tx's key, if it is set.
func (t *Timer) Cancel(tx *Tx) { t.open(tx).CancelTimer(t.name) }

func (t *Timer) open(tx *Tx) definition.Store {
	store := tx.view.open()
	if t == nil || t.machine == nil {
		panic("machine: a Timer was used that NewTimer did not make")
	}
	if t.machine != tx.view.machine {
		panic(fmt.Sprintf("machine: timer %q belongs to machine %q, but a handler of machine %q used it",
			t.name, t.machine.Name(), tx.view.machine.Name()))
	}
	return store
}

// Again sets the timer whose handler is running, which that handler cannot name without an
// initialisation cycle. It panics in a command.
func (tx *Tx) Again(at time.Time) {
	store := tx.view.open()
	if tx.firing == nil {
		panic("machine: Tx.Again was called in a command: it is for a timer's own handler, and Timer.Set is for others")
	}
	store.SetTimer(tx.firing.name, moment("Tx.Again", at))
}

// ExpireAt deletes the key at the given time, as DeleteKey would. Later writes keep
// the expiry, another ExpireAt replaces it, and the zero time cancels it.
func (tx *Tx) ExpireAt(at time.Time) {
	if store := tx.view.open(); at.IsZero() {
		store.CancelTimer(definition.Expiry)
	} else {
		store.SetTimer(definition.Expiry, moment("Tx.ExpireAt", at))
	}
}

// The years that a time may lie in. Any two such times are a time.Duration apart, and a time
// outside them is most likely a number in the wrong unit.
const firstYear, lastYear = 1971, 2250

// moment converts a time that a handler gave to method. It rounds up, so that Now is never before
// the time that was asked for once that has come.
func moment(method string, t time.Time) base.Time {
	if t.IsZero() {
		panic(fmt.Sprintf("machine: %s was given the zero time: give one such as tx.Now().Add(time.Minute)", method))
	}
	if year := t.UTC().Year(); year < firstYear || year > lastYear {
		panic(fmt.Sprintf("machine: %s was given a time in the year %d, and takes only the years %d to %d: check its unit",
			method, year, firstYear, lastYear))
	}
	return base.TimeOf(t.Add(time.Microsecond - 1))
}
