package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

func (s dataService) Convert(ctx context.Context, request *sharddpb.ConvertRequest) (*sharddpb.ConvertResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	weight := s.weigh(request.SizeVT())
	if !s.callBudget.TryAcquire(weight) {
		return nil, s.tooManyCalls()
	}
	defer s.callBudget.Release(weight)
	ctx, cancel := context.WithTimeout(ctx, callTimeout(ctx))
	defer cancel()

	call := request.GetCall()
	runs := call.GetMachine()
	// A result is converted even if its space has been dropped since the call ran.
	if request.Result == nil || backend.Machines[runs] == nil {
		route, err := backend.route(ctx, call)
		if err != nil {
			return nil, err
		}
		runs, err = machineOf(call, route)
		if err != nil {
			return nil, err
		}
		if backend.Machines[runs] == nil {
			holder, err := backend.holder(ctx, call, route)
			if err != nil {
				return nil, err
			}
			return passOn[sharddpb.ConvertResponse](ctx, backend.Peers, holder, backend.probeTimeout(), peer.Reading, request)
		}
	}
	operation, err := backend.operation(runs, call.GetOperation())
	if err != nil {
		return nil, err
	}
	return convert(request, runs, operation)
}

func convert(request *sharddpb.ConvertRequest, runs string, operation *definition.Operation) (*sharddpb.ConvertResponse, error) {
	response := &sharddpb.ConvertResponse{Machine: runs, Query: operation.Query}
	if request.Result == nil {
		call, err := decodeCall(request.GetCall(), runs, operation)
		if err != nil {
			return nil, err
		}
		response.Argument = call.Argument
		return response, nil
	}
	json, err := operation.ResultToJSON(request.GetResult())
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the result has no JSON form: %s", text(err.Error()))
	}
	response.ResultJson = text(string(json))
	return response, nil
}
