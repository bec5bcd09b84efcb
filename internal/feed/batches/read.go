// Package batches gives a user's loop the changes that a feed.Reader decides on.
package batches

import (
	"context"
	"iter"

	"github.com/shardd/shardd/internal/feed"
	"github.com/shardd/shardd/internal/txn/blocking"
	"github.com/shardd/shardd/machine"
)

// Read is the Changes of a machine.Feed. Each loop over it takes a new reader, whose goroutine loop leads to.
func Read(ctx context.Context, loop blocking.Loop, newReader func() *feed.Reader) iter.Seq2[machine.Batch, error] {
	return func(yield func(machine.Batch, error) bool) {
		r := newReader()
		defer func() {
			// If the step cannot be begun, the loop has ended, and the reader's calls with it.
			_ = loop.Do(context.WithoutCancel(ctx), func(done func()) func(error) {
				r.Close(nil)
				done()
				return func(error) {}
			})
		}()
		for {
			pages, err := next(ctx, loop, r)
			var batch machine.Batch
			if err == nil && !pages.Ended {
				batch, err = pages.Decode()
			}
			if pages.Ended || !yield(batch, feed.Named(err)) || err != nil {
				return
			}
		}
	}
}

func next(ctx context.Context, loop blocking.Loop, r *feed.Reader) (pages feed.Pages, err error) {
	if err := loop.Ended(ctx); err != nil {
		return pages, err
	}
	stopped := loop.Do(ctx, func(done func()) func(error) {
		r.Next(func(given feed.Pages, failure error) {
			pages, err = given, failure
			done()
		})
		return r.Close
	})
	if stopped != nil {
		return feed.Pages{}, stopped
	}
	return pages, err
}
