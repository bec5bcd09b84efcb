package job

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/storage/disk"
)

// reloadBytes is how much of the log a Reload holds at a time, and how much of the stored timers.
const reloadBytes = 1 << 20

// Reload makes a replica's applied state anew, from its last checkpoint and its log, as a restart would. It stands
// in for the state that a stuck handler holds. No checkpoint of the replica may be written meanwhile.
type Reload struct {
	// Shard starts out with the checkpoint's Meta, and is to end with Want.
	Shard *apply.Shard
	Want  apply.Meta

	// Reached is set if it did. It need not, if the replica was deleted or its commands are not deterministic.
	Reached bool
}

// Pool implements Job.
func (*Reload) Pool() Pool { return Apply }

// Run implements Job.
func (j *Reload) Run(d *disk.Disk) error {
	j.Shard.RecordsAreStored()
	if err := j.Shard.Tidy(d.State, apply.Tidying{TimerBytes: reloadBytes}); err != nil {
		return err
	}
	for j.Shard.Applied() < j.Want.Applied.Index {
		entries, err := d.Log.Entries(j.Want.Group, j.Shard.Applied()+1, j.Want.Applied.Index, reloadBytes)
		if err != nil || len(entries) == 0 {
			return err
		}
		outcome, err := j.Shard.Apply(d.State, entries, 0)
		if err != nil || outcome.Parked != "" {
			return err
		}
	}
	got := j.Shard.Meta()
	j.Reached = got.Applied == j.Want.Applied && got.Revision == j.Want.Revision && got.Digest == j.Want.Digest
	return nil
}
