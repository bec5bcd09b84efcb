package group

import (
	"math"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/snapshot"
)

// pinTimeouts is how many election timeouts a view waits to be taken. It keeps old files on disk meanwhile.
const pinTimeouts = 30

// pin is a view of the state as of a Pin entry, which a backup reads or a verification compares.
type pin struct {
	at   apply.Meta
	view *snapshot.Source
	// deadline is the tick at which the view is closed, unless it has been taken.
	deadline int
}

// pins is the views that wait to be taken, oldest first.
type pins []pin

func (ps *pins) keep(env *Env, at apply.Meta, view *snapshot.Source) {
	*ps = append(*ps, pin{at, view, env.Ticks + pinTimeouts*env.ElectionTicks})
}

// take removes the view at an entry, if there is one. The caller must close it.
func (ps *pins) take(index base.Index) (pin, bool) {
	i := slices.IndexFunc(*ps, func(p pin) bool { return p.at.Applied.Index == index })
	if i < 0 {
		return pin{}, false
	}
	taken := (*ps)[i]
	*ps = slices.Delete(*ps, i, i+1)
	return taken, true
}

// release has the views closed whose deadlines are not after tick.
func (ps *pins) release(env *Env, tick int) {
	for len(*ps) > 0 && (*ps)[0].deadline <= tick {
		env.Out.hand(&job.Unpin{View: (*ps)[0].view})
		*ps = (*ps)[1:]
	}
}

// Release lets go of every view.
func (r *Replica) Release() { r.pins.release(r.env, math.MaxInt) }

// Pin proposes an entry at which every replica keeps a view of its state. It returns the entry's
// index and the replicas.
func (r *Replica) Pin() (base.Index, base.Config, *refusal.Error) {
	r.noticeLeadership()
	if r.seen.Role != raft.Leader {
		return 0, base.Config{}, r.notLeader()
	}
	index := r.proposeStructural(&pb.Structural{Change: &pb.Structural_Pin{Pin: &pb.Pin{}}})
	if index == 0 {
		return 0, base.Config{}, refusal.New(refusal.Busy, "shard %d is in the middle of another change", r.group)
	}
	return index, r.raft.Config(), nil
}

// TakePin hands over the view at index, which the caller must close. Busy means that it is not there yet.
func (r *Replica) TakePin(index base.Index) (*snapshot.Source, *refusal.Error) {
	if taken, ok := r.pins.take(index); ok {
		return taken.view, nil
	}
	return nil, r.whyNoPin(index)
}

func (r *Replica) whyNoPin(index base.Index) *refusal.Error {
	switch {
	case r.life.parked():
		return r.whyParked()
	case r.meta.Applied.Index < index:
		return refusal.New(refusal.Busy, "node %s has not reached entry %d of shard %d", r.env.Name, index, r.group)
	default:
		return refusal.New(refusal.Conflict, "node %s kept no view of shard %d at entry %d", r.env.Name, r.group, index)
	}
}
