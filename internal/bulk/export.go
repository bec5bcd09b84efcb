package bulk

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// stallLimit bounds one step, with its retries. That is enough for a failover or a restart.
	stallLimit = time.Minute
	// cutLimit bounds the making of a cut, which takes longer the more shards there are.
	cutLimit = 5 * time.Minute
)

// Nodes makes a request that is safe to repeat, until it succeeds, is refused for good, or ctx ends.
type Nodes func(ctx context.Context, attempt func(context.Context, sharddpb.DataClient) error) error

// within is n with a time limit.
func (n Nodes) within(ctx context.Context, limit time.Duration, attempt func(context.Context, sharddpb.DataClient) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no progress for %v (see `shardctl status`)", limit))
	defer cancel()
	return n(ctx, attempt)
}

// Export is one export of a space.
type Export struct {
	Nodes         Nodes
	Space, Prefix string
	// Progress, if set, is called after each page with the keys so far, and the shards that are done out of all.
	Progress func(keys uint64, done, shards int)
}

// To writes the export's lines, and returns how many keys they hold. If it fails, what it wrote is incomplete.
func (e Export) To(ctx context.Context, w io.Writer) (keys uint64, err error) {
	var cut *sharddpb.CutResponse
	begin := &sharddpb.BeginExportRequest{Space: e.Space}
	err = e.Nodes.within(ctx, cutLimit, func(ctx context.Context, data sharddpb.DataClient) (err error) {
		cut, err = data.BeginExport(ctx, begin)
		begin.Attempt++
		return err
	})
	if err != nil {
		return 0, err
	}
	defer e.keep(ctx, cut)()
	for done, view := range cut.GetViews() {
		request := &sharddpb.ReadExportRequest{Space: e.Space, Prefix: []byte(e.Prefix), Cut: cut.GetCut(), View: view, Committed: cut.GetCommitted()}
		for more := true; more; more = request.From != nil {
			page, err := e.copyPage(ctx, request, w)
			if err != nil {
				return keys, err
			}
			keys, request.From = keys+uint64(page.GetKeys()), page.GetNext()
			if e.Progress != nil {
				e.Progress(keys, done, len(cut.GetViews()))
			}
		}
	}
	return keys, nil
}

func (e Export) copyPage(ctx context.Context, request *sharddpb.ReadExportRequest, w io.Writer) (page *sharddpb.ReadExportResponse, err error) {
	err = e.Nodes.within(ctx, stallLimit, func(ctx context.Context, data sharddpb.DataClient) (err error) {
		page, err = data.ReadExport(ctx, request)
		return err
	})
	if err == nil && len(page.GetLines()) > 0 {
		_, err = w.Write(page.GetLines())
	}
	return page, err
}

// keep renews a cut's views, however slowly they are read, until the function that it returns lets them go.
func (e Export) keep(ctx context.Context, cut *sharddpb.CutResponse) (end func()) {
	every := time.Duration(cut.GetKeepEveryUs()) * time.Microsecond
	tell := func(ctx context.Context, end bool) {
		// The views outlast several renewals that fail, and end by themselves.
		_ = e.Nodes.within(ctx, every, func(ctx context.Context, data sharddpb.DataClient) error {
			_, err := data.KeepExport(ctx, &sharddpb.KeepExportRequest{Space: e.Space, Cut: cut.GetCut(), End: end})
			return err
		})
	}
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for waiting.Sleep(renewing, every) {
			tell(renewing, false)
		}
	})
	return func() {
		stop()
		renewer.Wait()
		tell(context.WithoutCancel(ctx), true)
	}
}
