package metrics

import (
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// Requests observes what clients ask of a node.
type Requests struct {
	parcels, rpcs *prometheus.HistogramVec
	refusals      *prometheus.CounterVec
	calls         *Calls

	// These are looked up once, since parcels are answered on the loop.
	commands, queries, scans, watches prometheus.Observer
	refusedParcels, refusedRPCs       map[refusal.Code]prometheus.Counter
}

// NewRequests returns Requests that have seen nothing.
func NewRequests() *Requests {
	r := &Requests{
		calls:    NewCalls(nil),
		parcels:  prometheus.NewHistogramVec(durations("parcel_duration_seconds", "Time from taking a batch of calls to answering it."), []string{"kind"}),
		rpcs:     prometheus.NewHistogramVec(durations("rpc_duration_seconds", "Time to serve a unary RPC."), []string{"method"}),
		refusals: counters("refusals_total", "Parcels that a replica refused, and RPCs that the node refused.", "of", "code"),

		refusedParcels: map[refusal.Code]prometheus.Counter{}, refusedRPCs: map[refusal.Code]prometheus.Counter{},
	}
	r.commands, r.queries = r.parcels.WithLabelValues("command"), r.parcels.WithLabelValues("query")
	r.scans, r.watches = r.parcels.WithLabelValues("scan"), r.parcels.WithLabelValues("watch")
	// A counter that first appeared at 1 would show no increase.
	for number := range sharddpb.Refusal_Code_name {
		if code := refusal.Code(number); code != 0 {
			r.refusedParcels[code] = r.refusals.WithLabelValues("parcel", refusal.Name(code))
			r.refusedRPCs[code] = r.refusals.WithLabelValues("rpc", refusal.Name(code))
		}
	}
	return r
}

// Follow has calls told how long each of them takes. It comes before the first request.
func (r *Requests) Follow(calls *Calls) { r.calls = calls }

// Calls returns what Follow was given.
func (r *Requests) Calls() *Calls { return r.calls }

// Timer times one parcel, and does not keep it in memory.
type Timer struct {
	latency prometheus.Observer
	began   time.Time
	shares  shares
}

// Parcel starts timing a parcel.
func (r *Requests) Parcel(parcel *sharddpb.Parcel, began time.Time) Timer {
	switch {
	case len(parcel.GetCommands()) > 0:
		return Timer{r.commands, began, r.calls.sharesOf(parcel.GetMachine(), parcel.GetCommands())}
	case parcel.GetScan() != nil:
		return Timer{latency: r.scans, began: began}
	case parcel.GetWatch() != nil:
		return Timer{latency: r.watches, began: began}
	default:
		return Timer{r.queries, began, r.calls.sharesOf(parcel.GetMachine(), parcel.GetQueries())}
	}
}

// Answered takes a parcel's first receipt. Refusals are quick, and would flatter the latency.
func (r *Requests) Answered(t Timer, receipt *sharddpb.Receipt) {
	if refused := receipt.GetRefusal(); refused == nil {
		took := time.Since(t.began)
		t.latency.Observe(took.Seconds())
		t.shares.answered(took)
	} else if counter := r.refusedParcels[refused.GetCode()]; counter != nil {
		counter.Inc()
	}
}

// Served takes the end of a unary RPC. method must be one that the server has registered.
func (r *Requests) Served(method string, began time.Time, err error) {
	r.rpcs.WithLabelValues(path.Base(method)).Observe(time.Since(began).Seconds())
	r.Refused(err)
}

// Refused counts an RPC's error, if that is a refusal. Another node's may have a code that is new.
func (r *Requests) Refused(err error) {
	if err == nil {
		return
	}
	if refused := refusal.From(err); refused != nil && r.refusedRPCs[refused.GetCode()] != nil {
		r.refusedRPCs[refused.GetCode()].Inc()
	}
}

func (r *Requests) collectors() []prometheus.Collector {
	return []prometheus.Collector{r.parcels, r.rpcs, r.refusals}
}
