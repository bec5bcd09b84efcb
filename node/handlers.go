package node

import (
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/bar/slot"
	"github.com/shardd/shardd/internal/bar/slotdir"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/lock"
)

// openSlots adds to kept the calls that the node's last process died in, and then makes this one's slots. No
// failure here keeps a node from starting.
func (e *engine) openSlots(n *Node, kept *pb.KeptBars) {
	identity, path := e.disk.Identity(), e.disk.SlotsPath()
	remains, err := slotdir.Read(path)
	if err != nil {
		e.logger.Warn("cannot tell which calls the last process was running", "error", err)
	}
	found := remains.Incidents(identity.Node, base.TimeOf(time.Now()).Add(e.clockOffset))
	for _, incident := range found {
		call, message := bar.CallOf(incident.GetSuspect()), "the last process ended while a handler ran, which may be chance"
		if incident.GetHarm() == pb.Harm_HARM_CRASH {
			message = "the last process crashed in a handler"
		}
		e.logger.Warn(message, "space_id", call.Space, "operation", call.Operation, "key", base.Private(call.Key))
	}
	e.disk.AddIncidents(kept, found)
	e.slots, err = slotdir.Create(path, identity.Boot, bar.Build(n.self.Node.GetBuild()))
	if err == nil && n.config.TakeCrashOutput {
		err = e.slots.TakeCrashOutput()
	}
	if err != nil {
		e.logger.Warn("a call that crashes this node may not be found out", "error", err)
	}
}

// closeSlots is called once the loop has halted. A worker that has not finished still needs its slot.
func (e *engine) closeSlots(workersFinished bool) {
	err := e.slots.ReleaseCrashOutput()
	if workersFinished {
		err = errors.Join(err, e.slots.Close())
	}
	if err != nil {
		e.logger.Warn("cannot release the files in which running calls are noted", "error", err)
	}
}

// applier is what one worker needs to run users' handlers.
type applier struct {
	*engine
	// slot is made for the first job that needs it.
	slot *slot.Slot
}

// supervise has a job note its handlers in the worker's slot. The platform's own machines harm no node, so their
// calls are never suspected, however often a node is killed under load.
func (a *applier) supervise(j job.Job) {
	run, ok := j.(*job.Run)
	if !ok || run.Pool() != job.Apply || isBuiltIn(run.Shard.Machine()) {
		return
	}
	if a.slot == nil {
		var err error
		a.slot, err = a.slots.NewSlot()
		if err != nil {
			a.logger.Warn("a call that crashes this node may not be found out", "error", err)
		}
	}
	run.NoteIn(a.slot)
}

func isBuiltIn(m *definition.Machine) bool {
	return slices.Contains([]*machine.Machine{kv.Machine, lock.Machine}, (*machine.Machine)(m))
}
