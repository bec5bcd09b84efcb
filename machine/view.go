package machine

import (
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/definition"
)

// Reader is what fields are read through: a [*View] or a [*Tx].
type Reader interface {
	reader() *View
}

// View is one key as a query sees it. It is valid until the handler returns, on the handler's
// goroutine.
type View struct {
	machine *Machine
	store   definition.Store // nil once the handler has returned
	// allKnown names stored fields in which this build knows every member. No write of its own can change that.
	allKnown recentFields
}

// recentFields holds the names of the last few fields that were added. Most handlers write what they have just read.
type recentFields [3]string

func (r *recentFields) add(stored string) { r[0], r[1], r[2] = stored, r[0], r[1] }

func (r *recentFields) has(stored string) bool { return slices.Contains(r[:], stored) }

// Key returns the key that the call names.
func (v *View) Key() string { return v.open().Key() }

// Now returns the later of the shard's time and the clock of the node that answers, in UTC.
func (v *View) Now() time.Time { return v.open().Now().Std() }

// Revision returns the revision of the key's last write, or zero if the key has no fields.
func (v *View) Revision() uint64 { return uint64(v.open().Revision()) }

func (v *View) reader() *View { return v }

func (v *View) open() definition.Store {
	if v.store == nil {
		panic("machine: a Tx or View was used outside its handler: it is valid only until the handler returns")
	}
	return v.store
}

// openFor is open for an access to f.
func (v *View) openFor(f *field) definition.Store {
	store := v.open()
	if f.machine == nil {
		panic("machine: a Value or Table was used that NewValue or NewTable did not make")
	}
	if f.machine != v.machine {
		panic(fmt.Sprintf("machine: field %q belongs to machine %q, but a handler of machine %q used it",
			f.name, f.machine.Name(), v.machine.Name()))
	}
	return store
}

func (v *View) close() { v.store = nil }

// Tx is one key as a command sees it. Reads see the command's own writes, which take effect together
// if the handler returns no error. It is valid until the handler returns, on the handler's goroutine.
type Tx struct {
	view   View
	firing *Timer // nil in a command
}

// Key returns the key that the call names.
func (tx *Tx) Key() string { return tx.view.Key() }

// Now returns the shard's time, in UTC. It never goes back, and is the same on every replica.
func (tx *Tx) Now() time.Time { return tx.view.Now() }

// Revision returns the revision of the key's last write before this command, or zero if the key had
// no fields.
func (tx *Tx) Revision() uint64 { return tx.view.Revision() }

// NextRevision returns the revision that the key gets if this command writes. It is above all that
// the key has had, even before a deletion, so it can serve as a fencing token.
func (tx *Tx) NextRevision() uint64 { return uint64(tx.view.open().NextRevision()) }

// DeleteKey deletes all of the key's values and tables, and cancels its timers and its expiry.
func (tx *Tx) DeleteKey() { tx.view.open().DeleteKey() }

func (tx *Tx) reader() *View { return &tx.view }
