package client

import (
	"context"
	"iter"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

// Scan runs a query on each key in req.Keys, in the space's order, fetching a page at a time. Each
// page is as fresh as req.Read asks, but the scan as a whole is not one moment's view. It goes on
// through splits and moves, and yields no key twice. An error ends it.
func (s *Space) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	return route.Rows(s.name, req, func(request *route.Request) error { return s.page(ctx, request) })
}

// Keys lists the keys that have any field set, as Scan would visit them. It takes [machine.After]
// and [machine.Read].
func (s *Space) Keys(ctx context.Context, keys machine.Keys, opts ...machine.Option) iter.Seq2[string, error] {
	options, err := calling.ScanOptionsOf(opts)
	req := machine.ScanRequest{Keys: keys, Read: machine.Consistency(options.Read), After: options.After}
	return func(yield func(string, error) bool) {
		if err != nil {
			yield("", route.Failed(false, err))
			return
		}
		for row, err := range s.Scan(ctx, req) {
			if !yield(row.Key, err) {
				return
			}
		}
	}
}

func (s *Space) page(ctx context.Context, request *route.Request) error {
	if s.client.only != nil {
		return s.pageFromOnlyNode(ctx, request)
	}
	return s.client.loops.call(ctx, request).Err
}
