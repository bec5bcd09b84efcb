package ctl

import (
	"context"
	"errors"
	"io"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

// barrenSpace has 256 pages with no rows, each of which takes a while to come.
type barrenSpace struct {
	machine string
	latency time.Duration
}

func (b barrenSpace) Info(context.Context) (client.SpaceInfo, error) {
	return client.SpaceInfo{Machine: b.machine, Hashed: true}, nil
}

func (b barrenSpace) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	pages := 0
	return route.Rows("s", req, func(request *route.Request) error {
		select {
		case <-time.After(b.latency):
			pages++
			request.Scan.Done = pages == 256
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

func TestScanTakesAPageWithNoRowsForProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &session{output: output{stdout: io.Discard}, patience: defaultTimeout}
		for _, name := range []string{kvMachine, "bank"} {
			if err := s.scan(t.Context(), barrenSpace{name, time.Second}, machine.ScanRequest{}, 1); err != nil {
				t.Errorf("a slow scan of a %s space failed: %v", name, err)
			}
		}
		err := s.scan(t.Context(), barrenSpace{kvMachine, 2 * defaultTimeout}, machine.ScanRequest{}, 1)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a scan that got no page ended with %v", err)
		}
	})
}
