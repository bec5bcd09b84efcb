package traces

import (
	"cmp"
	"strings"
	"time"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// Answered implements group.Tracer. It runs on the node's loop, so it only notes what the spans will need.
func (e *Exporter) Answered(p group.TracedParcel) {
	common := call{space: p.Space.Name, machine: p.Space.Machine, shard: base.GroupID(p.GetShard()), arrived: p.Arrived.Std(), answered: time.Now()}
	switch {
	case len(p.GetTraces()) == 0:
		e.noteMessages(common, p.Runs)
	case p.GetScan() != nil:
		e.noteScan(common, p)
	case len(p.GetCommands()) > 0:
		common.kind = commandKind
		e.noteCalls(common, p.GetCommands(), p)
	default:
		common.kind = queryKind
		e.noteCalls(common, p.GetQueries(), p)
	}
}

// note drops the call if the queue is full.
func (e *Exporter) note(c call) {
	select {
	case e.calls <- c:
	default:
	}
}

func (e *Exporter) noteMessages(common call, runs []apply.TracedRun) {
	for _, run := range runs {
		c := common.withRun(run)
		c.kind, c.parent = messageKind, run.Parent
		// The sender's clock may be ahead of this node's.
		c.arrived = min(run.Since, base.TimeOf(run.Began)).Std()
		e.note(c)
	}
}

func (e *Exporter) noteScan(c call, p group.TracedParcel) {
	traces := wire.ReadCallTraces(p.GetTraces())
	c.kind, c.parent, c.operation = scanKind, traces.Of(0), cmp.Or(p.GetScan().GetOperation(), "(keys)")
	c.outcome = outcomeOfStatus(wire.OK)
	if why := p.Receipt.GetRefusal(); why != nil {
		c.outcome = outcomeOfRefusal(why)
	}
	if c.parent != nil {
		e.note(c)
	}
}

// noteCalls goes through a section, its traces, its results and its runs, which are all in one order.
func (e *Exporter) noteCalls(common call, packed []byte, p group.TracedParcel) {
	traces, results, runs := wire.ReadCallTraces(p.GetTraces()), p.Receipt.GetResults(), p.Runs
	var asked wire.Call
	for section, i := wire.ReadSection(packed), 0; section.Next(&asked); i++ {
		var result wire.Result
		result, results, _ = wire.NextResult(results) // A refusal has none.
		c := common
		c.parent = traces.Of(i)
		switch why := p.Receipt.GetRefusal(); {
		case c.parent == nil:
			continue
		case len(runs) > 0 && runs[0].Call == i:
			c, runs = c.withRun(runs[0]), runs[1:]
		case why != nil:
			c.outcome = outcomeOfRefusal(why)
		case wire.BuiltIn(asked.Operation):
			c.outcome = outcomeOfStep(result)
		default:
			c.outcome = outcomeOfStatus(result.Status)
		}
		if wire.BuiltIn(asked.Operation) {
			c.kind = transactionKind
		}
		if c.operation == "" {
			c.operation = strings.ToValidUTF8(string(asked.Operation), "?")
		}
		e.note(c)
	}
}
