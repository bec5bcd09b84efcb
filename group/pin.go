package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/snapshot"
)

// pinTimeouts is how many election timeouts a view waits to be taken. It keeps old files on disk.
const pinTimeouts = 30

// pins is the views of the state that wait to be compared with other replicas'.
type pins []pin

type pin struct {
	at       apply.Meta
	view     *snapshot.Source
	deadline int
}

// Pin proposes an entry at which every replica keeps a view of its state. It returns the entry's
// index and the replicas.
func (r *Replica) Pin() (base.Index, base.Config, *refusal.Error) {
	if r.noticeLeadership(); r.seen.Role != raft.Leader {
		return 0, base.Config{}, r.notLeader()
	}
	index := r.proposeStructural(&pb.Structural{Change: &pb.Structural_Pin{Pin: &pb.Pin{}}})
	if index == 0 {
		return 0, base.Config{}, refusal.New(refusal.Busy, "shard %d is in the middle of another change", r.group)
	}
	return index, r.raft.Config(), nil
}

// TakePin hands over the view at index, which the caller must close. Busy means not yet.
func (r *Replica) TakePin(index base.Index) (*snapshot.Source, *refusal.Error) {
	taken, why := r.takePin(index)
	return taken.view, why
}

func (r *Replica) takePin(index base.Index) (pin, *refusal.Error) {
	i := slices.IndexFunc(r.pins, func(p pin) bool { return p.at.Applied.Index == index })
	switch {
	case i >= 0:
		taken := r.pins[i]
		r.pins = slices.Delete(r.pins, i, i+1)
		return taken, nil
	case r.parked != "":
		return pin{}, r.whyParked()
	case r.meta.Applied.Index < index:
		return pin{}, refusal.New(refusal.Busy, "node %s has not reached entry %d of shard %d", r.env.Name, index, r.group)
	default:
		return pin{}, refusal.New(refusal.Conflict, "node %s kept no view of shard %d at entry %d", r.env.Name, r.group, index)
	}
}

func (r *Replica) keepPin(view *snapshot.Source) {
	r.pins = append(r.pins, pin{r.meta, view, r.env.Ticks + pinTimeouts*r.env.ElectionTicks})
}

func (r *Replica) expirePins() {
	for len(r.pins) > 0 && r.pins[0].deadline <= r.env.Ticks {
		r.unpinOldest()
	}
}

// Release lets go of every view.
func (r *Replica) Release() {
	for len(r.pins) > 0 {
		r.unpinOldest()
	}
}

func (r *Replica) unpinOldest() {
	r.handOut(&job.Unpin{View: r.pins[0].view})
	r.pins = r.pins[1:]
}
