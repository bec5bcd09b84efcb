package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Tracer is told what became of traced calls and messages. Like a logger it is only written to, and must not block, so
// a replica decides the same with one as without.
type Tracer interface {
	apply.Stopwatch
	// Answered comes just before the receipt is sent. It must not keep the parcel or the receipt.
	Answered(TracedParcel)
}

// TracedParcel is a parcel that has traced calls or has delivered traced messages, with its answer.
type TracedParcel struct {
	wire.Vetted
	Receipt *sharddpb.Receipt
	Space   base.Space
	Runs    []apply.TracedRun
}

// trace tells the node's tracer of an answer, if any of it is traced.
func (r *Replica) trace(q request, receipt *sharddpb.Receipt, runs []apply.TracedRun) {
	if len(q.parcel.GetTraces()) > 0 || len(runs) > 0 {
		r.env.Tracer.Answered(TracedParcel{q.parcel, receipt, r.meta.Space, runs})
	}
}

// tracing returns what a job needs in order to time handlers, if it is to apply the entries up to applied.
func (r *Replica) tracing(applied base.Index) apply.Tracing {
	if r.env.Tracer == nil {
		return apply.Tracing{}
	}
	t := apply.Tracing{Stopwatch: r.env.Tracer}
	for _, p := range r.proposals.logged[:r.proposals.upTo(applied)] {
		if p.answers != nil {
			continue // The handlers of a delta have run already.
		}
		if traces := sectionTraces(p.requests); traces != nil {
			if t.Logged == nil {
				t.Logged = map[raft.EntryID][][]byte{}
			}
			t.Logged[p.entry] = traces
		}
	}
	return t
}

// sectionTraces returns the packed traces of each request that writes, or nil if none has any.
func sectionTraces(requests []request) (traces [][]byte) {
	section := 0
	for _, q := range requests {
		if !q.writes() {
			continue
		}
		if packed := q.parcel.GetTraces(); len(packed) > 0 {
			if traces == nil {
				traces = make([][]byte, len(requests))
			}
			traces[section] = packed
		}
		section++
	}
	return traces
}
