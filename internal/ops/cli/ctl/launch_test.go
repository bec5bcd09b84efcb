package ctl

import (
	"errors"
	"fmt"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestOnlyAnOperationThatLeftNothingBehindExitsOne(t *testing.T) {
	failed, forgotten := fmt.Errorf("%w: it failed", client.ErrNotApplied), errors.New("there is no such operation")
	for _, c := range []struct {
		kind string
		err  error
		want cli.ExitCode
	}{
		{"split", failed, cli.Failed},
		{"split", forgotten, cli.UnknownOutcome},
		{"drain", failed, cli.UnknownOutcome},
		{"create", failed, cli.UnknownOutcome},
	} {
		if got, _ := cli.CodeOf(explain(afterStart(&sharddpb.Operation{Kind: c.kind}, c.err))); got != c.want {
			t.Errorf("a %s that ends with %q exits %d, want %d", c.kind, c.err, got, c.want)
		}
	}
}
