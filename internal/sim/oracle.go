package sim

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/storage/disk"
)

// oracle sees every message that leaves a node, every job that runs and every command that a handler
// is given, and fails the run at the first step that breaks a safety property. It asks no node what
// it believes.
type oracle struct {
	w         *world
	groups    map[base.GroupID]*groupFacts
	lastGroup base.GroupID
	// disks is what each node has made durable, by group.
	disks map[base.NodeID]map[base.GroupID]*stored
	// freezes is every freeze that has been durable, whatever became of it.
	freezes map[freeze]bool

	// stirs counts the Raft messages and writes of users' shards.
	stirs int
	// largestDelta is the most memory that one delta has taken, by which a node may pass its budget for them.
	largestDelta int
	// fickle is set while the machine is known not to be deterministic.
	fickle bool

	// running is the shard whose job is being run. If abandoned, its replica has been deleted under
	// it, and nothing that the job does is used.
	running    apply.Meta
	abandoned  bool
	executions map[callID]execution
	keys       map[string]keyFacts
	// gifts has the revision at which each idempotency key's command ran.
	gifts   map[int]uint64
	effects effects
	writes  writeLog
}

func newOracle(w *world) oracle {
	return oracle{
		w: w, groups: map[base.GroupID]*groupFacts{}, disks: map[base.NodeID]map[base.GroupID]*stored{},
		executions: map[callID]execution{}, keys: map[string]keyFacts{}, gifts: map[int]uint64{},
		freezes: map[freeze]bool{},
	}
}

func (o *oracle) stir(group base.GroupID) {
	if group != base.ControllerGroup {
		o.stirs++
	}
}

func (o *oracle) before(node base.NodeID, j job.Job) {
	if run, ok := j.(*job.Run); ok {
		o.running, o.abandoned = run.Shard.Meta(), o.stored(node, run.Group).state.Group == 0
		o.effects.job, o.effects.gathered = run, deltaFacts{executions: map[callID]execution{}}
		if o.w.trial != nil {
			o.w.trial.oversee(run)
		}
		previous := o.running.Applied
		for i := 0; i < len(run.Entries) && !o.abandoned; i++ {
			o.applies(node, run.Group, run.Entries[i].EntryID)
			o.commits(run.Group, run.Entries[i], previous)
			previous = run.Entries[i].EntryID
		}
	}
	if reload, ok := j.(*job.Reload); ok {
		o.running, o.abandoned = reload.Shard.Meta(), o.stored(node, reload.Want.Group).state.Group == 0
	}
	if install, ok := j.(*job.Install); ok {
		o.installs(node, install.Meta)
	}
}

func (o *oracle) after(node base.NodeID, done job.Job, d *disk.Disk) {
	switch j := done.(type) {
	case *job.Append:
		for _, write := range j.Writes {
			o.stir(write.Group)
			o.written(node, write)
			o.logs(write)
		}
	case *job.Run:
		o.evaluated(j)
		if j.Outcome.Parked != "" && j.Outcome.Parked != j.Misread {
			o.w.fail("shard %d parked on node %d: %s", j.Group, node, j.Outcome.Parked)
		}
		if !o.abandoned && o.w.trial != nil {
			o.w.trial.ran(node, j)
		}
		if !o.abandoned {
			o.sameMeta(node, j.Shard.Meta())
		}
	case *job.Save:
		for _, change := range j.Changes {
			o.stir(change.Group)
			o.absorbing(node, change)
			for _, checkpoint := range change.Checkpoints {
				o.saved(node, checkpoint.Meta, d)
			}
			if change.Removal != nil {
				o.stored(node, change.Removal.Group).state = apply.Meta{}
			}
		}
		o.noOverlap(node)
	case *job.Install:
		for _, group := range j.Absorbed {
			o.stored(node, group).state = apply.Meta{}
		}
		o.saved(node, j.Meta, d)
		o.noOverlap(node)
	case *job.Fetch:
		o.w.reach(entriesFetched)
	}
}
