package view

import sharddpb "github.com/shardd/shardd/proto"

// Calls is how the machines' handlers are doing.
type Calls struct {
	Operations []CallStats `json:"operations"`
	// MissingNodes did not answer, so their calls are left out.
	MissingNodes []string `json:"missing_nodes"`
}

// CallStats is the calls of one command, query or timer. The totals are since each node started, and the rest is recent.
type CallStats struct {
	Machine         string  `json:"machine"`
	Operation       string  `json:"operation"`
	Kind            string  `json:"kind"`
	Calls           uint64  `json:"calls"`
	Errors          uint64  `json:"errors"`
	CallsPerSecond  float64 `json:"calls_per_second"`
	ErrorsPerSecond float64 `json:"errors_per_second"`
	// These are absent if no call was timed.
	MedianSeconds float64 `json:"p50_seconds,omitempty"`
	P99Seconds    float64 `json:"p99_seconds,omitempty"`
}

// OfCalls returns the view of a response.
func OfCalls(response *sharddpb.ListCallStatsResponse) Calls {
	return Calls{List(response.GetStats(), ofCallStats), neverNull(response.GetMissingNodes())}
}

func ofCallStats(s *sharddpb.CallStats) CallStats {
	return CallStats{
		Machine: s.GetMachine(), Operation: s.GetOperation(), Kind: s.GetKind(), Calls: s.GetCalls(), Errors: s.GetErrors(),
		CallsPerSecond: s.GetCallsPerSecond(), ErrorsPerSecond: s.GetErrorsPerSecond(),
		MedianSeconds: quantile(s.GetLatency(), 0.5), P99Seconds: quantile(s.GetLatency(), 0.99),
	}
}

// quantile takes the calls of a bucket to be evenly spread over it. Past the highest bound, it returns that bound.
func quantile(buckets []*sharddpb.CallStats_Bucket, q float64) float64 {
	var rank, lower float64
	for _, bucket := range buckets {
		rank += q * float64(bucket.GetCalls())
	}
	if rank == 0 {
		return 0
	}
	for _, bucket := range buckets {
		calls, upper := float64(bucket.GetCalls()), max(lower, bucket.GetUpToSeconds())
		if rank <= calls {
			return lower + (upper-lower)*rank/calls
		}
		rank, lower = rank-calls, upper
	}
	return lower
}
