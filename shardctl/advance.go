package shardctl

import (
	"fmt"
	"maps"

	"github.com/shardd/shardd/internal/base"
)

// run is what the leader remembers about a running operation.
type run struct {
	began tick
	// step and done are its progress, for those who watch.
	step string
	done int

	// unready are a create's shards that were last seen without their leader.
	unready []base.GroupID
	// loads is how many a restore's unfinished shards had stored when it last looked.
	loads uint64
	// measured says that a split has heard of the middle, which is empty if there is none.
	measured bool
	middle   base.Position
	// reachable is when all the nodes that a move needs were last live.
	reachable tick
	// giveUp is when the step that follows a move, or a drain that is held back, stops waiting. It is
	// zero until that begins.
	giveUp tick
	// recount is when a drain next counts what its node holds, or an upgrade its shards.
	recount tick
}

func (r *run) waiting(done int, format string, args ...any) {
	r.done, r.step = done, fmt.Sprintf(format, args...)
}

// overdue starts the clock of the step that follows a move, if it is not running yet, and reports
// whether it has run for so many election timeouts.
func (c *Controller) overdue(r *run, timeouts int) bool {
	if r.giveUp == 0 {
		r.giveUp = c.ticks + c.timeouts(timeouts)
	}
	return c.ticks >= r.giveUp
}

func (c *Controller) advanceOperations(d *draft) {
	table := &c.layout.operations
	maps.DeleteFunc(c.lead.runs, func(id base.OpID, _ *run) bool { return !table.byID[id].running() })
	for _, op := range table.running {
		if d.full() {
			return
		}
		r := c.lead.runs[op.id()]
		if r == nil {
			r = &run{began: c.ticks, reachable: c.ticks, step: op.GetStatus().GetStep()}
			c.lead.runs[op.id()] = r
		}
		if next := c.advance(d, op, r); next != op {
			if !next.running() {
				status := next.GetStatus()
				c.opts.Logger.Info("operation is ending", "operation", op.id(), "space", status.GetSpace(),
					"plan", base.PrivateQuotes(status.GetPlan()), "reason", base.PrivateQuotes(status.GetReason()),
					"error", base.PrivateQuotes(status.GetError()))
			}
			d.update(next)
		}
	}
}

// advance sends an operation's orders, and returns the row that is to replace it, or op itself.
func (c *Controller) advance(d *draft, op operation, r *run) operation {
	if next := c.giveWay(op); next != op {
		return next
	}
	switch op.kind() {
	case kindCreate:
		return c.advanceCreate(op, r)
	case kindRestore:
		return c.advanceRestore(d, op, r)
	case kindSplit:
		return c.advanceSplit(op, r)
	case kindMove:
		return c.advanceMove(op, r)
	case kindTransfer:
		return c.advanceTransfer(op, r)
	case kindMerge:
		return c.advanceMerge(op, r)
	case kindUpgrade:
		return c.advanceUpgrade(op, r)
	case kindDrain, kindRemove, kindReplace:
		return c.advanceDrain(d, op, r)
	default:
		r.waiting(0, "waiting for a controller leader whose build knows this kind of operation")
		return op
	}
}

// lost says that a shard has no leader and most of its voters are retired, or returns "".
func (c *Controller) lost(s *shard) string {
	voters := nodesOf(s.Config.Voters)
	if !c.layout.beyondRepair(voters) || c.leaderOf(s) != 0 {
		return ""
	}
	return fmt.Sprintf("shard %d has lost its majority: its voters are %s", s.Group, c.nameList(voters))
}
