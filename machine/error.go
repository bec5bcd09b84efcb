package machine

import (
	"errors"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/wire"
)

// ErrPanicked matches the error of a call whose handler panicked. The call wrote nothing.
var ErrPanicked error = &calling.Failure{Message: "the handler panicked", Panicked: true}

// Error is an error that keeps its identity across the network: when a handler of its machine
// returns it, wrapped or not, errors.Is matches it on the client. Any other error arrives as text.
type Error struct {
	failure calling.Failure
}

// NewError registers an error. Its text is its identity, so it panics if that is empty or repeated.
func NewError(m *Machine, text string) *Error {
	r := register(m, "error", text)
	if text == "" {
		r.refuse("its text is empty")
	}
	r.claim("error")
	return &Error{calling.Failure{Machine: m.Name(), Name: text, Message: text}}
}

// Error returns the text that was registered, and any detail.
func (e *Error) Error() string { return e.failure.Message }

// Unwrap returns the error as a caller receives it, which is what errors.Is compares.
func (e *Error) Unwrap() error { return &e.failure }

// With returns the same error, with text for this case after its own.
func (e *Error) With(detail string) error {
	detailed := *e
	detailed.failure.Message += ": " + detail
	return &detailed
}

// failed packs a handler's error, which may be a Wait. Another machine's error loses its name, which
// could otherwise pass for one of this machine's.
func (m *Machine) failed(err error) wire.Result {
	if w, ok := errors.AsType[waiting](err); ok {
		return wire.Wait(w.until)
	}
	var declared *Error
	if errors.As(err, &declared) && declared.failure.Machine == m.Name() {
		return wire.Failure(declared.failure.Name, err.Error())
	}
	return wire.Failure("", err.Error())
}
