package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// structural is what remains to be done once a change to the shard itself is durable.
type structural struct {
	// born is the replica that gets its first state from the change, if any, and state that state.
	born  *Replica
	state *apply.Shard
	// absorbed is the replica that a merge ends, if any.
	absorbed []*Replica
	// verdict is set if the change rules on a divergence.
	verdict bool
}

// Create gives an empty replica the first state of a new shard. It does nothing if the replica has
// state or is getting some.
func (r *Replica) Create(first apply.Meta) {
	if r.shard != nil || r.storage.saving != nil || r.install != nil || r.removal != nil {
		return
	}
	state := r.newShard(first)
	r.storage.structural = &structural{born: r, state: state}
	r.save(&job.Change{Checkpoints: []*apply.Checkpoint{state.Checkpoint()}})
}

// proposeStructural returns the entry's index, or zero if the core will not take it now.
func (r *Replica) proposeStructural(change *pb.Structural) base.Index {
	data, err := change.MarshalVT()
	if err != nil {
		panic(fmt.Sprintf("shard %d: encoding a structural entry: %v", r.group, err))
	}
	index, err := r.raft.Propose(raft.EntryStructural, data)
	if err != nil {
		return 0
	}
	return index
}

// applyStructural applies an entry and saves the result at once. Nothing shows until that is done.
func (r *Replica) applyStructural(entry raft.Entry) {
	decoded, err := wire.DecodeStructural(entry.Data)
	if err != nil {
		r.park(fmt.Sprintf("entry %d: %v", entry.Index, err))
		return
	}
	switch change := decoded.GetChange().(type) {
	case *pb.Structural_Split:
		r.save(r.applySplit(entry, change.Split))
	case *pb.Structural_Merge:
		if merged := r.applyMergeStep(entry, change.Merge); merged != nil {
			r.save(merged)
		}
	case *pb.Structural_Load:
		r.save(r.applyLoad(entry, change.Load))
	case *pb.Structural_Open:
		r.shard.Open(entry)
		r.save(r.structuralChange(structural{}))
	case *pb.Structural_Upgrade:
		r.shard.Upgrade(entry, change.Upgrade)
		r.save(r.structuralChange(structural{}))
	case *pb.Structural_Verdict:
		r.shard.Judge(entry, change.Verdict, r.self.Replica)
		r.save(r.structuralChange(structural{verdict: true}))
	case *pb.Structural_Pin:
		r.shard.Pass(entry)
		pinned := r.structuralChange(structural{})
		pinned.PinChunkBytes = r.env.SnapshotChunkBytes
		r.save(pinned)
	}
}

// structuralChange checkpoints the shard just after a structural entry. The baton goes with it.
func (r *Replica) structuralChange(then structural) *job.Change {
	r.storage.structural = &then
	return &job.Change{Checkpoints: []*apply.Checkpoint{r.shard.Checkpoint()}}
}

// finishStructural lets a durable change show.
func (r *Replica) finishStructural(done *structural, change *job.Change) {
	if done.born == r {
		r.begin(done.state, done.state.Meta().Config.Voters[0] == r.self)
		return
	}
	r.show()
	r.storage.dueAt = 0
	r.answerProposals(nil, r.meta.Applied.Index)
	r.parkIfUnfit()
	r.followChange(done)
	if change.Pinned != nil {
		r.keepPin(change.Pinned)
	}
	if done.born != nil {
		r.debug("split", "right", done.born.group)
		done.born.storage.saving = nil
		done.born.begin(done.state, r.seen.Role == raft.Leader)
	}
}

// begin starts an empty replica's log after its first state. Its term and vote stand.
func (r *Replica) begin(state *apply.Shard, campaign bool) {
	r.adopt(state)
	r.raft.Restore(r.meta.Applied, r.meta.Config)
	if campaign && r.raft.Status().Leader.Node == 0 {
		r.raft.Campaign()
	}
}
