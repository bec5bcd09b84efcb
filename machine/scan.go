package machine

import (
	"context"
	"iter"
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
	req, err := q.op.request(arg, opts)
	return func(yield func(Row[R], error) bool) {
		if err != nil {
			yield(Row[R]{}, err)
			return
		}
		scan := ScanRequest{Machine: req.Machine, Operation: req.Operation, Argument: req.Argument, Keys: keys, Read: req.Read}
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
