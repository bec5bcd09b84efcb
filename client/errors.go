package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
)

// Both of these wrap their cause, and the context's error too if that is what ended the call.
var (
	// ErrNotApplied means that the call changed nothing, and never will. It is safe to repeat.
	ErrNotApplied = calling.ErrNotApplied
	// ErrUnknownOutcome means that the command may have been applied, or may be yet, at most once.
	ErrUnknownOutcome = calling.ErrUnknownOutcome
)

var errClosed = errors.New("the client is closed")

// ended returns why ctx ended. It matches ctx.Err() even if ctx was given a cause of its own.
func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case errors.Is(cause, errClosed), errors.Is(cause, err):
		return cause
	default:
		return fmt.Errorf("%w: %w", err, cause)
	}
}

// because adds to the reason for giving up the last cause that held the call back, if there was one.
func because(reason, cause error) error {
	if cause == nil {
		return reason
	}
	return fmt.Errorf("%w: %w", reason, cause)
}

// explain puts the failure of an RPC to address in a user's words. A refusal already is.
func explain(address string, err error) error {
	if why := refusal.From(err); why != nil {
		return why
	}
	failure := status.Convert(err)
	// gRPC reports all that goes wrong while connecting as text under one code.
	says := func(text string) bool { return strings.Contains(failure.Message(), text) }
	switch code := failure.Code(); {
	case code == codes.DeadlineExceeded || code == codes.Canceled:
		return fmt.Errorf("%s does not answer", address)
	case says("connection refused"):
		return fmt.Errorf("nothing listens at %s (connection refused): start a node there, or check the address", address)
	case says("HTTP/1.1 header"):
		return fmt.Errorf("what listens at %s does not answer as a shardd node does, but in HTTP: give a node's --listen address, not its --http one", address)
	case code == codes.Unimplemented || says("server preface") || says("unexpected HTTP status") || says("content-type"):
		return fmt.Errorf("what listens at %s does not answer as a shardd node does: check the address and port (%q)", address, failure.Message())
	default:
		return fmt.Errorf("the connection to %s failed: %q", address, failure.Message())
	}
}

// needsV2 explains the error of a node that is too old to have a method.
func needsV2(err error, what string) error {
	if status.Code(err) == codes.Unimplemented {
		return refusal.NeedsV2(what)
	}
	return err
}

func errUninitialised(address string) error {
	return refusal.New(refusal.Uninitialised, "the node at %s belongs to no cluster yet: run `shardctl init` if the cluster is not initialised", address)
}

// codeOf returns the code of the refusal in err, or zero if it has none.
func codeOf(err error) refusal.Code {
	if why := refusal.From(err); why != nil {
		return why.GetCode()
	}
	return 0
}

// failures is what went wrong at each of several addresses. It prints on one line, and if neighbours end in the same
// advice, only the last of them gives it.
type failures []error

func (f failures) Unwrap() []error { return f }

func (f failures) Error() string {
	texts := make([]string, len(f))
	for i, err := range f {
		texts[i] = err.Error()
		if colon := strings.LastIndex(texts[i], ": "); colon >= 0 && i > 0 {
			texts[i-1] = strings.TrimSuffix(texts[i-1], texts[i][colon:])
		}
	}
	return strings.Join(texts, "; ")
}
