package machine

import (
	"context"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/calling"
)

// Scanner runs a query over many keys of a space. A client's Space is one.
type Scanner interface {
	// Scan yields a row for each key. An error is the last thing that it yields.
	Scan(ctx context.Context, req ScanRequest) iter.Seq2[ScanRow, error]
}

// ScanRequest is a scan, with its types erased.
type ScanRequest struct {
	// Machine, unless it is empty, must be the one that serves the space.
	Machine string
	// Operation names a query, or is empty to list the keys only.
	Operation string
	// Argument is encoded. It may be kept, but must not be changed.
	Argument []byte
	// Keys are those to visit.
	Keys Keys
	// Read is how current each row must be.
	Read Consistency
	// After, unless it is nil, is the key that was given to [After].
	After *string
	// Progress, unless it is nil, is called as each page arrives, before its rows are yielded. A scan
	// that matches few keys may read many pages that have none.
	Progress func()
}

// ScanRow is a query's encoded result for one key, or its own error for that key.
type ScanRow struct {
	// Key is the one that the query ran on.
	Key string
	// Result is encoded. It is empty if Err is set, or if the keys are only listed.
	Result []byte
	// Err is the query's own error for this key. The scan goes on.
	Err error
}

// Keys is a range of keys, in the order of their bytes. The zero value is all keys.
//
// In a hashed space it picks keys out, and is no place in the scan. A Start that looks like an attempt
// to resume is refused there: one with no End, one inside the [Prefix] that End ends, and one that
// ends in a zero byte. Use [After].
type Keys struct {
	// Start is the lowest key in the range.
	Start string
	// End is the lowest key above it, or empty for no bound.
	End string
}

// Prefix returns the keys that begin with p.
func Prefix(p string) Keys {
	for i := len(p) - 1; i >= 0; i-- {
		if p[i] != 0xff {
			return Keys{Start: p, End: p[:i] + string([]byte{p[i] + 1})}
		}
	}
	return Keys{Start: p}
}

// Row is a query's result for one key.
type Row[R any] struct {
	// Key is the one that the query ran on.
	Key string
	// Result is what the handler returned.
	Result R
}

// Scan runs the query on each of keys that exists, in the space's order. Each row is as current as
// [Read] asks, but the rows together are not a snapshot.
//
// If the query fails for one key, Scan yields the error with that key and can go on. If the scan
// itself fails, it yields the error with an empty Row and ends.
func (q *Query[A, R]) Scan(ctx context.Context, s Scanner, keys Keys, arg A, opts ...Option) iter.Seq2[Row[R], error] {
	scan, err := q.scanRequest(keys, arg, opts)
	return func(yield func(Row[R], error) bool) {
		if err != nil {
			yield(Row[R]{}, err)
			return
		}
		for found, err := range s.Scan(ctx, scan) {
			if err != nil {
				yield(Row[R]{}, err)
				return
			}
			row, err := Row[R]{Key: found.Key}, found.Err
			if err == nil {
				row.Result, err = q.op.answer(found.Result)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

func (q *Query[A, R]) scanRequest(keys Keys, arg A, opts []Option) (ScanRequest, error) {
	options, err := calling.ScanOptionsOf(opts)
	if err != nil {
		return ScanRequest{}, fmt.Errorf("%w: %w", calling.ErrNotApplied, err)
	}
	req, err := q.op.request(arg, []Option{Read(Consistency(options.Read))})
	return ScanRequest{
		Machine: req.Machine, Operation: req.Operation, Argument: req.Argument,
		Keys: keys, Read: req.Read, After: options.After,
	}, err
}
