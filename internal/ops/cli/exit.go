package cli

import (
	"errors"
	"fmt"
)

// ExitCode tells a script how a command ended.
type ExitCode int

// The exit codes. docs/cli.md lists them.
const (
	Done ExitCode = iota
	// Failed means that nothing was changed.
	Failed
	WrongUsage
	// UnknownOutcome means that the change may have been made.
	UnknownOutcome
	// Declined is a missing key, a condition that is not met, or the machine's own error.
	Declined
)

type exitError struct {
	error
	code ExitCode
}

func (e *exitError) Unwrap() error { return e.error }

// Exitf returns an error that ends the program with code, whatever codes it wraps.
func Exitf(code ExitCode, format string, args ...any) error {
	return &exitError{fmt.Errorf(format, args...), code}
}

// Usagef returns an error for a command line that could never work.
func Usagef(format string, args ...any) error { return Exitf(WrongUsage, format, args...) }

// CodeOf returns the code that Exitf gave to err, if it gave one.
func CodeOf(err error) (ExitCode, bool) {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code, true
	}
	return Failed, false
}
