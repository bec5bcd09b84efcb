package host

import (
	"slices"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
)

// panicTimeouts is how many election timeouts pass between two lines of the log about one handler's panics.
const panicTimeouts = 10

// handlers is what the host keeps about users' handlers that misbehave.
type handlers struct {
	// incidents counts those that this process has reported.
	incidents uint64
	// keeping is set while a job that stores the bars is out.
	keeping bool
	// panics is bounded by the handlers in the build.
	panics map[handlerName]*panicLog
}

type handlerName struct{ machine, operation string }

// panicLog limits the lines about one handler's panics.
type panicLog struct {
	// nextLine is the first tick at which there may be another, and unlogged counts the panics since the last.
	nextLine, unlogged int
}

// reportIncident has the controller, and meanwhile every peer, told what a call has done to this node.
func (h *Host) reportIncident(call bar.Call, harm pb.Harm) {
	h.handlers.incidents++
	h.control.ReportIncident(call, harm, &pb.IncidentID{Node: uint64(h.env.Node), Boot: h.boot, Serial: h.handlers.incidents}, h.env.Now)
}

// reportHangs reports the calls that replicas have given up on.
func (h *Host) reportHangs() {
	for _, call := range h.env.Out.Hung {
		h.reportIncident(call, pb.Harm_HARM_HANG)
	}
	h.env.Out.Hung = nil
}

// followBars gives the replicas the bars that are now in force, and has them stored.
func (h *Host) followBars() {
	if bars := h.control.Bars(); bars != h.env.Bars {
		for _, id := range slices.Concat(h.env.Bars.Shards(), bars.Shards()) {
			if s := h.replicas.byGroup[id]; s != nil {
				h.touch(s)
			}
		}
		h.env.Bars = bars
	}
	if h.handlers.keeping {
		return
	}
	if kept := h.control.TakeUnsavedBars(); kept != nil {
		h.handlers.keeping = true
		h.env.Out.Jobs = append(h.env.Out.Jobs, &job.KeepBars{Kept: kept})
	}
}

// noteMisconduct looks at a job that has come back for handlers that panicked, or that were given up on.
func (h *Host) noteMisconduct(run *job.Run) {
	h.logPanics(run)
	if late := run.Abandoned(); late != nil {
		h.reportIncident(*late, pb.Harm_HARM_DELAY)
	}
}

// logPanics logs the stacks of the handlers that panicked in a job.
func (h *Host) logPanics(run *job.Run) {
	for _, p := range run.Panics {
		name := handlerName{p.Machine, p.Call.Operation}
		log := h.handlers.panics[name]
		if log == nil {
			log = new(panicLog)
			h.handlers.panics[name] = log
		}
		log.unlogged += p.Count
		if h.env.Ticks < log.nextLine {
			continue
		}
		h.env.Logger.Error("a handler panicked", "machine", p.Machine, "operation", p.Call.Operation, "shard", run.Group,
			"key", base.Private(p.Call.Key), "panic", base.Private(p.Cause), "times", log.unlogged, "stack", p.Stack)
		*log = panicLog{nextLine: h.env.Ticks + panicTimeouts*h.tuning.ElectionTicks}
	}
}
