package ctl

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/refusal"
)

// explain gives err its exit code and, where its cause does not say so, what to try.
func explain(err error) error {
	if _, coded := cli.CodeOf(err); coded || err == nil {
		return err
	}
	if errors.Is(err, client.ErrUnknownOutcome) {
		return cli.Exitf(cli.UnknownOutcome, "%w\nThe change may have been made: check before you repeat it.", err)
	}
	if _, ok := errors.AsType[*calling.Failure](err); ok || refusedAs(err, refusal.ConditionFailed) {
		return cli.Exitf(cli.Declined, "%w", err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return advise(err, "Check 'shardctl status', or allow longer with --timeout.")
	}
	return err
}

func explainDial(err error) error {
	if refusal.From(err) != nil || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return advise(err, "Name the cluster's nodes with --endpoints or SHARDCTL_ENDPOINTS, or start one with 'shardd dev'.")
}

func advise(err error, advice string) error { return fmt.Errorf("%w\n%s", err, advice) }

func refusedAs(err error, code refusal.Code) bool {
	r := refusal.From(err)
	return r != nil && r.GetCode() == code
}

// cannot says what failed, if anything did.
func cannot(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s: %w", fmt.Sprintf(format, args...), err)
}

// maxShownKey keeps a long key from burying the message that names it.
const maxShownKey = 64

// keyIn names a key in a message.
func keyIn(space, key string) string {
	if len(key) > maxShownKey {
		return fmt.Sprintf("%q... in space %.*q", key[:maxShownKey], maxShownKey, space)
	}
	return fmt.Sprintf("%q in space %.*q", key, maxShownKey, space)
}
