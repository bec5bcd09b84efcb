package rpc

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// ListCallStats asks every node that this one knows, so it needs no controller.
func (s adminService) ListCallStats(ctx context.Context, request *sharddpb.ListCallStatsRequest) (*sharddpb.ListCallStatsResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	response := &sharddpb.ListCallStatsResponse{Stats: s.requests.Calls().Stats(time.Now())}
	var nodes []*sharddpb.Node
	if !request.GetLocal() {
		nodes = slices.DeleteFunc(backend.Peers.Nodes(), func(n *sharddpb.Node) bool { return base.NodeID(n.GetId()) == backend.id() })
	}
	answers := make([]*sharddpb.ListCallStatsResponse, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			own := &sharddpb.ListCallStatsRequest{Local: true}
			timeout := min(backend.probeTimeout(), callTimeout(ctx))
			if answer, err := passOn[sharddpb.ListCallStatsResponse](ctx, backend.Peers, base.NodeID(node.GetId()), timeout, peer.Reading, own); err == nil {
				answers[i] = answer
			}
		})
	}
	asking.Wait()
	for i, answer := range answers {
		if answer == nil {
			response.MissingNodes = append(response.MissingNodes, nodes[i].GetName())
		}
		response.Stats = append(response.Stats, answer.GetStats()...)
	}
	slices.Sort(response.MissingNodes)
	response.Stats = sumByHandler(response.GetStats())
	return response, nil
}

// sumByHandler sorts stats, and adds up those of the same handler.
func sumByHandler(stats []*sharddpb.CallStats) (sums []*sharddpb.CallStats) {
	compare := func(a, b *sharddpb.CallStats) int {
		return cmp.Or(cmp.Compare(a.GetMachine(), b.GetMachine()), cmp.Compare(a.GetOperation(), b.GetOperation()), cmp.Compare(a.GetKind(), b.GetKind()))
	}
	slices.SortFunc(stats, compare)
	for _, next := range stats {
		if len(sums) == 0 || compare(sums[len(sums)-1], next) != 0 {
			sums = append(sums, next)
			continue
		}
		sum := sums[len(sums)-1]
		sum.Calls += next.GetCalls()
		sum.Errors += next.GetErrors()
		sum.CallsPerSecond += next.GetCallsPerSecond()
		sum.ErrorsPerSecond += next.GetErrorsPerSecond()
		for i, bucket := range next.GetLatency() {
			if i == len(sum.GetLatency()) {
				sum.Latency = append(sum.Latency, bucket)
			} else {
				sum.Latency[i].Calls += bucket.GetCalls()
			}
		}
	}
	return sums
}
