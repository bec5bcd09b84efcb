package route

import (
	"iter"

	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// RequestOf returns the request for a call of a machine.Caller on space.
func RequestOf(space string, req machine.Request) Request {
	request := Request{
		Space: space, Machine: req.Machine, Operation: req.Operation, Key: req.Key, Argument: req.Argument, IdempotencyKey: req.IdempotencyKey,
	}
	if req.Query {
		request.Kind, request.Read = Query, ReadOf(req.Read)
	}
	return request
}

// ReadOf returns the protocol's name for read.
func ReadOf(read machine.Consistency) sharddpb.Read {
	switch read {
	case machine.Linearizable:
		return sharddpb.Read_READ_LINEARIZABLE
	case machine.Log:
		return sharddpb.Read_READ_LOG
	case machine.Lease:
		return sharddpb.Read_READ_LEASE
	case machine.Stale:
		return sharddpb.Read_READ_STALE
	default:
		return -1 // no mode, which Request.Check refuses
	}
}

// Rows is the scan of a machine.Scanner on space. It calls page to carry out each Page request.
func Rows(space string, req machine.ScanRequest, page func(*Request) error) iter.Seq2[machine.ScanRow, error] {
	return func(yield func(machine.ScanRow, error) bool) {
		scan := &Scan{Start: req.Keys.Start, End: req.Keys.End, After: req.After}
		request := Request{
			Kind: Page, Space: space, Machine: req.Machine, Operation: req.Operation,
			Argument: req.Argument, Read: ReadOf(req.Read), Scan: scan,
		}
		for !scan.Done {
			if err := page(&request); err != nil {
				yield(machine.ScanRow{}, err)
				return
			}
			if req.Progress != nil {
				req.Progress()
			}
			for _, row := range scan.Rows {
				if !yield(machine.ScanRow(row), nil) {
					return
				}
			}
		}
	}
}
