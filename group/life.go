package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/job"
)

// stage is where a replica is in its life:
//
//	empty ──▶ active ◀──▶ parked
//	  │         │           │
//	  └─────────┴───────────┴──▶ removed
type stage uint8

const (
	// An empty replica has no state. It may vote, and it waits for a snapshot, a split or a creation.
	empty stage = iota
	// An active replica applies entries and serves calls.
	active
	// A parked replica has state but has stopped applying. It still votes and appends.
	parked
	// A removed replica is proved to be out of its group. It does nothing but delete its state.
	removed
)

// life is a replica's stage, and the custody of its applied state. Its methods are the only transitions.
//
// The applied state has no mutex. Its apply lock is held either by the host's loop or by one job, and
// moves between them only through these methods.
type life struct {
	stage stage
	// problem says why a parked replica is parked.
	problem string
	// barred is the problem with which a barred entry last parked the replica, until that bar is gone.
	barred string
	// removal is what a removed replica has to delete.
	removal *job.Removal

	// shard is the applied state, or nil until the replica has some.
	shard *apply.Shard
	// run is set while an applier holds the lock.
	run *applyRun
	// change is set while the state writer holds the lock, to store a structural change.
	change *structuralChange
	// install is set while a snapshot is on its way to replacing the state. The lock is not lent again
	// until that is over.
	install *install
}

func (l *life) hasState() bool { return l.shard != nil }
func (l *life) parked() bool   { return l.stage == parked }
func (l *life) removed() bool  { return l.stage == removed }

// hung reports whether the applier that holds the lock has failed to return in time.
func (l *life) hung() bool { return l.run != nil && l.run.hung }

// idle reports whether the replica has state, and holds the lock on it.
func (l *life) idle() bool {
	return l.hasState() && l.run == nil && l.change == nil && l.install == nil
}

// adopt gives the replica its first state, or replaces the state that it has.
func (l *life) adopt(shard *apply.Shard) {
	l.shard = shard
	if l.stage == empty {
		l.stage = active
	}
}

// park stops a replica that has state from applying, or changes the reason. It reports whether the
// replica is now parked, which a removed one is not.
func (l *life) park(problem string) bool {
	if l.stage == empty {
		panic("a replica with no state was parked: " + problem)
	}
	if l.stage != removed {
		l.stage, l.problem = parked, problem
	}
	return l.parked()
}

// resume lets a parked replica apply again, and reports whether it was parked.
func (l *life) resume() bool {
	if !l.parked() {
		return false
	}
	l.stage, l.problem = active, ""
	return true
}

// remove ends the replica's life. Nothing follows it.
func (l *life) remove(removal *job.Removal) { l.stage, l.problem, l.removal = removed, "", removal }

// lendToApplier passes the lock to a job that applies entries and answers reads.
func (l *life) lendToApplier(run *applyRun) {
	mayRun := l.stage == active || l.parked() && run.job.Tidying.RecallRecords
	if !mayRun || !l.idle() {
		panic(fmt.Sprintf("shard %d: a job was given a state that is not free to apply entries", run.job.Group))
	}
	l.run = run
}

// lendToWriter passes the lock to the write of a structural change.
func (l *life) lendToWriter(change *structuralChange) {
	if l.run != nil || l.change != nil || l.install != nil {
		panic("a structural change began while a job held the state")
	}
	l.change = change
}

// takeFromApplier takes the lock back from an applier.
func (l *life) takeFromApplier() { l.run = nil }

// takeFromWriter takes the lock back from the state writer, and returns the change that it held it for.
// That is nil if the write was only a checkpoint, which needs no lock.
func (l *life) takeFromWriter() *structuralChange {
	change := l.change
	l.change = nil
	return change
}

// beginInstall notes a snapshot that has arrived whole.
func (l *life) beginInstall(in *install) {
	if l.install != nil {
		panic(fmt.Sprintf("shard %d: a snapshot was staged while another was being installed", in.Meta.Group))
	}
	l.install = in
}

// endInstall returns the snapshot that has now been installed or discarded.
func (l *life) endInstall() *install {
	in := l.install
	l.install = nil
	return in
}
