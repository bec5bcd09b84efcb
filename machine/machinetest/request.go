package machinetest

import (
	"iter"
	"testing"

	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func engineOf(t testing.TB, m *machine.Machine) *hook.Machine {
	t.Helper()
	if m == nil || m.Name() == "" {
		t.Fatal("machinetest: the machine was not made by machine.New")
	}
	return (*hook.Machine)(m)
}

func requestOf(req machine.Request) route.Request {
	request := route.Request{Machine: req.Machine, Operation: req.Operation, Key: req.Key, Argument: req.Argument, IdempotencyKey: req.IdempotencyKey}
	if req.Query {
		request.Kind, request.Read = route.Query, readOf(req.Read)
	}
	return request
}

func readOf(read machine.Consistency) sharddpb.Read {
	return map[machine.Consistency]sharddpb.Read{
		machine.Linearizable: sharddpb.Read_READ_LINEARIZABLE,
		machine.Log:          sharddpb.Read_READ_LOG,
		machine.Stale:        sharddpb.Read_READ_STALE,
		machine.Lease:        sharddpb.Read_READ_LEASE,
	}[read]
}

// scan yields the rows of one page after another.
func scan(req machine.ScanRequest, page func(*route.Request) error) iter.Seq2[machine.ScanRow, error] {
	return func(yield func(machine.ScanRow, error) bool) {
		request := &route.Request{
			Kind: route.Page, Machine: req.Machine, Operation: req.Operation, Argument: req.Argument, Read: readOf(req.Read),
			Scan: &route.Scan{Start: req.Keys.Start, End: req.Keys.End},
		}
		for !request.Scan.Done {
			if err := page(request); err != nil {
				yield(machine.ScanRow{}, err)
				return
			}
			for _, row := range request.Scan.Rows {
				if !yield(machine.ScanRow(row), nil) {
					return
				}
			}
		}
	}
}
