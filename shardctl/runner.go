package shardctl

import (
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// runner advances the running operations, each by the driver of its kind.
type runner struct {
	*env
	runs map[base.OpID]driver
}

// advance gives every running operation its turn, and records those that have changed.
func (r *runner) advance(d *draft) {
	table := &r.layout.operations
	maps.DeleteFunc(r.runs, func(id base.OpID, _ driver) bool { return !table.byID[id].running() })
	for _, op := range table.running {
		if d.full() {
			return
		}
		driver, next := r.driverOf(op), r.yield(op)
		if next == op {
			next = driver.advance(d, op)
		}
		if next == op {
			continue
		}
		if status := next.GetStatus(); !next.running() {
			r.logger.Info("operation is ending", "operation", op.id(), "space", status.GetSpace(),
				"plan", base.PrivateQuotes(status.GetPlan()), "reason", base.PrivateQuotes(status.GetReason()),
				"error", base.PrivateQuotes(status.GetError()))
		}
		d.update(next)
	}
}

func (r *runner) driverOf(op operation) driver {
	if r.runs[op.id()] == nil {
		common := &run{env: r.env, began: r.ticks, step: op.GetStatus().GetStep()}
		r.runs[op.id()] = unknownDriver{common}
		if rules, known := kinds[op.kind()]; known {
			r.runs[op.id()] = rules.drive(common)
		}
	}
	return r.runs[op.id()]
}

// yield gives up an automatic operation whose shard an operator is waiting for, if it can.
func (r *runner) yield(op operation) operation {
	if op.GetAutomatic() && op.GetUndoing() == "" && (r.balancer.reserved(op.shard()) || r.balancer.reserved(op.right())) {
		op, _ = abandon(r.layout, op, displaced)
	}
	return op
}

// status adds an operation's progress, which is not worth a write, to what is recorded.
func (r *runner) status(op operation) *sharddpb.Operation {
	status := proto.CloneOf(op.GetStatus())
	if driver := r.runs[op.id()]; driver != nil && op.running() {
		step, done := driver.progress()
		status.Step, status.StepsDone = step, uint32(done)
	}
	return status
}

// unknownDriver holds an operation that a later build has started.
type unknownDriver struct{ *run }

func (r unknownDriver) advance(_ *draft, op operation) operation {
	r.waiting(0, "waiting for a controller leader whose build knows this kind of operation")
	return op
}
