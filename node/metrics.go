package node

import (
	"context"
	"net/http"
	"time"

	"github.com/shardd/shardd/internal/ops/metrics"
)

const (
	// scrapeTimeout is how long a scrape waits for the loop, before it reports the rest without it.
	scrapeTimeout = 2 * time.Second
	// filesInterval is how stale the size of the DBs may be.
	filesInterval = 10 * time.Second
)

func (n *Node) metricsHandler() http.Handler {
	return metrics.Handler(n.server.Requests(), n.work, n.state)
}

func (n *Node) state() metrics.State {
	state := metrics.State{Budgets: n.server.Budgets(), DroppedLogLines: n.log.Dropped()}
	if n.self.Certs != nil {
		state.CertificateExpiry = n.self.Certs.Expiry()
	}
	// Asking for the engine would wait for the whole of a rebuild.
	if !n.survivor.Standing().Halted.IsZero() {
		state.Member, state.Halted = true, true
		return state
	}
	e := n.member()
	if e == nil {
		return state
	}
	ctx, cancel := context.WithTimeout(e.active, scrapeTimeout)
	defer cancel()
	var ready bool
	began, read := time.Now(), make(chan *metrics.LoopState, 1)
	e.loop.Post(func() {
		controller := e.host.Controller()
		ready = e.ready() == nil
		read <- &metrics.LoopState{Census: e.host.Census(), Status: controller.Status(), Controlling: controller.Serving()}
	})
	select {
	case state.Loop = <-read:
		state.Ready = ready
	case <-ctx.Done():
	}
	state.Member, state.LoopDelay = true, time.Since(began)
	return state
}

func (e *engine) measureFiles() {
	for active := true; active; active = e.rest(filesInterval) {
		e.metrics.MeasureFiles(e.disk)
	}
}

// markCalls keeps the window moving over which the calls' recent rates are taken.
func (e *engine) markCalls() {
	for active := true; active; active = e.rest(metrics.MarkInterval) {
		e.metrics.Calls().Mark(time.Now())
	}
}
