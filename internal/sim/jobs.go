package sim

import (
	"time"

	"github.com/shardd/shardd/internal/job"
)

// startJob has a job take effect at some moment, and come back at a later one. A crash can fall
// before, between or after the two.
func (n *node) startJob(l *life, j job.Job) {
	n.after(n.jobTime(j), func() { n.runJob(l, j) })
}

func writes(j job.Job) bool { return j.Pool() == job.Log || j.Pool() == job.State }

func (n *node) jobTime(j job.Job) time.Duration {
	if writes(j) {
		return n.about(n.syncTime*time.Duration(n.slowness)) / 2
	}
	// Some evaluations are slow, so that leaders change and shards split while they are out.
	if run, ok := j.(*job.Run); ok && run.Evaluation != nil && !n.calm && n.chance(n.slowEvaluations) {
		return n.about(n.tuning.Tick)
	}
	return n.about(n.syncTime) / 4
}

func (n *node) runJob(l *life, j job.Job) {
	switch {
	case n.life != l:
	case l.pauses > 0 || n.hung > 0 && writes(j) || n.delays != nil && n.delays(j):
		n.after(n.tuning.Tick/2, func() { n.runJob(l, j) })
	case !n.springs(j, false):
		if !onlyRecalls(j) {
			n.checkBuild(j)
		}
		// A simulated job takes no time once it has begun, so no tick would ever hurry it.
		if run, ok := j.(*job.Run); ok && run.Evaluation != nil && n.slowEvaluations > 0 && n.chance(n.slowEvaluations) {
			run.Evaluation.Hurry()
		}
		n.oracle.before(n.id, j)
		if n.runHarmful(l, j) {
			return
		}
		n.checkBudgets(l, j)
		if save, ok := j.(*job.Save); ok {
			for _, change := range save.Changes {
				if change.Pinned != nil {
					l.held = append(l.held, change.Pinned.Close)
				}
			}
		}
		if run, ok := j.(*job.Run); !ok || !n.outdated || run.Outcome.Parked == "" {
			n.oracle.after(n.id, j, l.disk)
		}
		if !n.springs(j, true) {
			n.after(n.jobTime(j), func() { n.do(l, func() { l.host.Done(j) }) })
		}
	}
}

// springs crashes the node for a while if its trap says so. That is also what a failed sync comes
// to, since the node stops: with the write lost if before, and kept if after.
func (n *node) springs(j job.Job, ran bool) bool {
	if n.calm || n.trap == nil || !n.trap(j, ran) {
		return false
	}
	switch j := j.(type) {
	case *job.Install:
		n.reach(crashedInInstall)
	case *job.Save:
		if splits(j) {
			n.reach(crashedInSplit)
		}
	}
	n.kill()
	n.lasts(n.start)
	return true
}

func splits(save *job.Save) bool {
	for _, change := range save.Changes {
		if len(change.Checkpoints) > 1 {
			return true
		}
	}
	return false
}
