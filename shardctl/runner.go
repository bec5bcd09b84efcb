package shardctl

import (
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

// runner advances the running operations, each by the driver of its kind.
type runner struct {
	*env
	runs map[base.OpID]driver
}

// advance gives every running operation its turn, and records those that have changed.
func (r *runner) advance(d *layout.Draft) {
	table := &r.Layout.Operations
	maps.DeleteFunc(r.runs, func(id base.OpID, _ driver) bool { return !table.ByID[id].Running() })
	for _, op := range table.Running {
		if d.Full() {
			return
		}
		driver, next := r.driverOf(op), r.yield(op)
		if next == op {
			next = driver.advance(d, op)
		}
		if next == op {
			continue
		}
		if status := next.GetStatus(); !next.Running() {
			r.Logger.Info("operation is ending", "operation", op.ID(), "space", status.GetSpace(),
				"plan", base.PrivateQuotes(status.GetPlan()), "reason", base.PrivateQuotes(status.GetReason()),
				"error", base.PrivateQuotes(status.GetError()))
		}
		d.Update(next)
	}
}

func (r *runner) driverOf(op layout.Operation) driver {
	if r.runs[op.ID()] == nil {
		common := &run{env: r.env, began: r.Ticks, step: op.GetStatus().GetStep()}
		r.runs[op.ID()] = unknownDriver{common}
		if rules, known := kinds[op.Kind()]; known {
			r.runs[op.ID()] = rules.drive(common)
		}
	}
	return r.runs[op.ID()]
}

// yield gives up an automatic operation whose shard an operator is waiting for, if it can.
func (r *runner) yield(op layout.Operation) layout.Operation {
	if op.GetAutomatic() && op.GetUndoing() == "" && (r.balancer.reserved(op.Shard()) || r.balancer.reserved(op.Right())) {
		op, _ = abandon(r.Layout, op, displaced)
	}
	return op
}

// status adds an operation's progress, which is not worth a write, to what is recorded.
func (r *runner) status(op layout.Operation) *sharddpb.Operation {
	status := proto.CloneOf(op.GetStatus())
	if driver := r.runs[op.ID()]; driver != nil && op.Running() {
		step, done := driver.progress()
		status.Step, status.StepsDone = step, uint32(done)
	}
	return status
}

// unknownDriver holds an operation that a later build has started.
type unknownDriver struct{ *run }

func (r unknownDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	r.waiting(0, "waiting for a controller leader whose build knows this kind of operation")
	return op
}
