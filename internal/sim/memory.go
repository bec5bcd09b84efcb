package sim

import (
	"math/rand/v2"

	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
)

// drawMemory makes the budgets for what a node only caches tiny, more often than not.
func drawMemory(r *rand.Rand, t *host.Tuning) {
	t.NodeCacheBytes = pick(r, 0, 700, t.NodeCacheBytes)
	t.RecordBytes, t.TimerBytes = pick(r, 0, 1000, t.RecordBytes), pick(r, 0, 600, t.TimerBytes)
	t.AgendaBytes = pick(r, 10_000, t.AgendaBytes)
	t.ReplayBytes = pick(r, 2000, t.ReplayBytes, t.ReplayBytes)
}

// checkBudgets looks at what a node counts against its budgets, after a job has run. Those that work by pausing or
// shedding can be passed by an entry for each shard, which dwarfs the tiny budgets of a random run. Stories weigh the
// node for those.
func (n *node) checkBudgets(l *life, done job.Job) {
	run, ok := done.(*job.Run)
	if !ok {
		return
	}
	n.oracle.weighDelta(run)
	// Each worker can pass the budget by one delta, and a handler that dawdled has had a worker of its own.
	slack := map[string]int{"deltas": (1 + len(l.appliers.stuck)) * n.oracle.largestDelta, "entries": 0}
	for _, b := range l.host.Census().Budgets {
		if over, checked := slack[b.Name]; b.Used < 0 || checked && b.Used > b.Limit+over {
			n.fail("%s holds %d bytes of %s, and its budget is %d", n.name, b.Used, b.Name, b.Limit)
		}
	}
}

// weighDelta must see every job that has run, including one that a handler then keeps from coming back.
func (o *oracle) weighDelta(run *job.Run) {
	if run.Evaluation != nil {
		o.largestDelta = max(o.largestDelta, run.Evaluation.Bytes)
	}
}

// keepReleasing has a client release its replies now and then, as it would on closing. It goes on afterwards, so that
// releases meet retries, splits and merges.
func (c *client) keepReleasing() {
	if c.calm {
		return
	}
	for _, send := range c.router.Releases() {
		c.reach(repliesReleased)
		c.send(send)
	}
	c.after(c.about(2*c.electionTimeout()), c.keepReleasing)
}

// onlyRecalls reports whether a job only reads reply records in. Any build may, since it runs no handler.
func onlyRecalls(j job.Job) bool {
	run, ok := j.(*job.Run)
	return ok && run.Tidying.RecallRecords && len(run.Entries)+len(run.Reads)+len(run.Probes) == 0 && run.Evaluation == nil
}
