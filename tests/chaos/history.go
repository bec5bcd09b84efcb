package chaos

import (
	"errors"
	"sync"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/sim/serial"
	"github.com/shardd/shardd/tests/chaos/books"
)

// history is what the bank's callers did and saw in one round, in the form that package serial checks.
type history struct {
	began time.Time

	mu  sync.Mutex
	ops []*serial.Op
}

// begin adds a plain call, or one run of a transaction's function.
func (h *history) begin() *serial.Op {
	h.mu.Lock()
	defer h.mu.Unlock()
	op := &serial.Op{ID: serial.ID(len(h.ops) + 1), Start: time.Since(h.began)}
	h.ops = append(h.ops, op)
	return op
}

// saw notes what an operation found in an account, which it must not have touched before.
func (h *history) saw(op *serial.Op, name books.Name, found books.Account, wrote bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	access := serial.Access{Key: name.String(), Version: found.Version, Writer: serial.ID(found.Writer), Wrote: wrote}
	op.Accesses = append(op.Accesses, access)
}

// end notes what an operation's caller was told.
func (h *history) end(op *serial.Op, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	op.End = time.Since(h.began)
	switch {
	case err == nil:
		op.Outcome = serial.Applied
	case !errors.Is(err, client.ErrUnknownOutcome):
		op.Outcome = serial.NotApplied
	}
}

// check returns an error unless the operations are strictly serializable.
func (h *history) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return serial.Check(h.ops)
}
