package calling

import (
	"errors"
	"fmt"
)

// A failed call is exactly one of a *Failure, ErrNotApplied and ErrUnknownOutcome.
var (
	// ErrNotApplied means that the call changed nothing, and never will.
	ErrNotApplied = errors.New("not applied")
	// ErrUnknownOutcome means that the command may have been applied, or may be yet, at most once.
	ErrUnknownOutcome = errors.New("outcome unknown")
)

// Failure is a handler's own error or panic, as its caller sees it.
type Failure struct {
	Machine string
	// Name is the text that the error was registered with, or empty if it was not registered.
	Name string
	// Message is the error's whole text, or the panic's.
	Message  string
	Panicked bool
}

func (f *Failure) Error() string {
	if f.Panicked && f.Machine != "" {
		return fmt.Sprintf("a handler of machine %q panicked: %s", f.Machine, f.Message)
	}
	return f.Message
}

// Is matches by machine and name, since only those cross the network. One panic matches another.
func (f *Failure) Is(target error) bool {
	var other *Failure
	if !errors.As(target, &other) || f.Panicked != other.Panicked {
		return false
	}
	return f.Panicked || f.Name != "" && f.Name == other.Name && f.Machine == other.Machine
}
