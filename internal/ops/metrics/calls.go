package metrics

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// Calls observes the calls of each command, query and timer. Its series are those of the machines in the node's
// build, and are all made at the start, so nothing that a caller sends can add one.
type Calls struct {
	machines  definition.Machines
	handlers  []*handler
	byHandler map[*definition.Operation]*handler
	recent    window
}

// outcomes is the number of ways in which a run ends. They are indexed by wire.Status.
const outcomes = len(apply.Runs{}.Ended)

// handler holds the counters of one command, query or timer.
type handler struct {
	machine, name string
	kind          definition.HandlerKind
	ended         [outcomes]atomic.Uint64
	latency       latency
}

// NewCalls returns Calls that have seen nothing.
func NewCalls(machines definition.Machines) *Calls {
	c := &Calls{machines: machines, byHandler: map[*definition.Operation]*handler{}}
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		for op, kind := range machines[name].Handlers() {
			c.byHandler[op] = &handler{machine: name, name: op.Name, kind: kind}
			c.handlers = append(c.handlers, c.byHandler[op])
		}
	}
	c.Mark(time.Now())
	return c
}

// ran takes what one job has counted.
func (c *Calls) ran(tally *apply.Tally) {
	for _, runs := range tally.Handlers {
		h := c.byHandler[runs.Of]
		for status, count := range runs.Ended {
			if count > 0 && h != nil {
				h.ended[status].Add(uint64(count))
			}
		}
	}
}

// share is the calls that one operation has in a parcel.
type share struct {
	of    *handler
	calls uint64
}

// shares is those of a parcel. The first is kept apart, since most parcels have no other and then need no memory.
type shares struct {
	first  share
	others []share
}

// sharesOf reads a section of commands or queries. It passes over the built-in operations, and any that the build lacks.
func (c *Calls) sharesOf(machine string, packed []byte) (found shares) {
	m := c.machines[machine]
	if m == nil {
		return found
	}
	var call wire.Call
	var name []byte
	var run uint64
	for section := wire.ReadSection(packed); section.Next(&call); run++ {
		if run > 0 && string(call.Operation) != string(name) {
			found.add(c.byHandler[m.Operation(name)], run)
			run = 0
		}
		name = call.Operation
	}
	found.add(c.byHandler[m.Operation(name)], run)
	return found
}

func (s *shares) add(of *handler, calls uint64) {
	if of == nil {
		return
	}
	if s.first.of == nil || s.first.of == of {
		s.first = share{of, s.first.calls + calls}
	} else if i := slices.IndexFunc(s.others, func(other share) bool { return other.of == of }); i >= 0 {
		s.others[i].calls += calls
	} else {
		s.others = append(s.others, share{of, calls})
	}
}

// answered takes the time for which all the calls of a parcel have waited.
func (s *shares) answered(took time.Duration) {
	if s.first.of != nil {
		s.first.of.latency.observe(took, s.first.calls)
	}
	for _, other := range s.others {
		other.of.latency.observe(took, other.calls)
	}
}

// Describe implements prometheus.Collector. It promises no names, like the collector of the node's state.
func (*Calls) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Calls) Collect(to chan<- prometheus.Metric) {
	ended := describe("operation_calls_total", "Runs of a machine's handler, by how they ended.", "machine", "operation", "kind", "outcome")
	took := describe("operation_duration_seconds", "Time from taking a client's call to answering it.", "machine", "operation")
	names := [outcomes]string{wire.OK: "ok", wire.Failed: "error", wire.Panicked: "panic", wire.Invalid: "refused"}
	for _, h := range c.handlers {
		for status, outcome := range names {
			to <- prometheus.MustNewConstMetric(ended, prometheus.CounterValue, float64(h.ended[status].Load()), h.machine, h.name, string(h.kind), outcome)
		}
		if h.kind != definition.TimerHandler {
			to <- h.latency.metric(took, h.machine, h.name)
		}
	}
}
