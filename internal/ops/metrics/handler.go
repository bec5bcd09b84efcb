package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// maxScrapes bounds those under way, since each costs the loop a look at every replica. Further
// ones get status 503.
const maxScrapes = 8

// Handler serves one node's metrics, with those of the Go runtime and the process.
func Handler(requests *Requests, work *Work, state func() State) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests.collectors()...)
	registry.MustRegister(work.collectors()...)
	registry.MustRegister(stateCollector(state),
		collectors.NewGoCollector(), collectors.NewBuildInfoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}
