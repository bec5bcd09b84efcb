package apply

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// Local is what a structural entry needs to know beyond the shard that it is applied to.
type Local struct {
	// Self is the replica that applies the entry. A verdict concerns some replicas and not others.
	Self base.ReplicaID
	// Frozen is this node's copy of the right neighbour. It must be set if Absorbs reports true.
	Frozen *Shard
}

// Restructured is what a structural entry did beyond changing the shard's Meta. The caller must store
// it in one batch with the shard's next checkpoint, before it uses the shard again.
type Restructured struct {
	// Right is the new right half of a split.
	Right *Shard
	// Filling is the data that a restore loads.
	Filling Filling
	// Pinned is set if the entry asks for a view of the state as of this entry. Judged is set if the entry was a
	// verdict on the replicas' digests.
	Pinned, Judged bool
}

// Absorbs reports whether change is a merge's commit that takes effect on the shard. It also returns the attempt
// that change belongs to.
func (m Meta) Absorbs(change *pb.Structural) (Attempt, bool) {
	step, attempt := change.GetMerge().GetStep(), AttemptOf(change.GetMerge().GetMerge())
	return attempt, step == pb.MergeStep_STEP_COMMIT && m.Takes(step, attempt)
}

// FrozenFor reports whether the shard is the frozen right half of that attempt.
func (m Meta) FrozenFor(attempt Attempt) bool { return m.Frozen() && m.Attempt == attempt }

// Restructure applies a structural entry, which wire.DecodeStructural has decoded as change. This is the
// one place that says what each kind does, for a running replica and for a recovery alike.
//
// To add a kind:
//
//  1. Older builds cannot apply it, so raise base.NewestClusterVersion, unless this release has done so already.
//     Propose the entry only in shards whose format has reached that version.
//  2. Add a case of Structural to peer.proto, and run `make fix api`.
//  3. Handle it here, so that it has no effect if it comes late or twice.
//  4. Add any new state to ShardState and to Meta with its conversions, or a restart will lose it. Decide what a
//     split and a merge do with it.
//  5. If the controller is to ask for it, add an Order, handle that in group's Replica.Obey, show the result in
//     Replica.Report, and add an operation to shardctl/kinds.go.
//  6. Add it to wire.Describe, the fixtures of tests/compat, the simulator and the mutants.
func (s *Shard) Restructure(entry raft.Entry, change *pb.Structural, local Local) (done Restructured) {
	s.mustFollow(entry)
	s.meta.Applied = entry.EntryID
	s.DropPending()
	switch kind := change.GetChange().(type) {
	case *pb.Structural_Split:
		done.Right = s.split(entry, kind.Split)
	case *pb.Structural_Merge:
		if attempt, absorbs := s.meta.Absorbs(change); absorbs {
			s.absorb(local.Frozen)
		} else {
			s.mergeStep(kind.Merge.GetStep(), attempt)
		}
	case *pb.Structural_Load:
		done.Filling = s.load(kind.Load)
	case *pb.Structural_Open:
		s.open()
	case *pb.Structural_Upgrade:
		s.upgrade(kind.Upgrade)
	case *pb.Structural_Schema:
		s.recordSchema(kind.Schema)
	case *pb.Structural_Verdict:
		s.judge(entry, kind.Verdict, local.Self)
		done.Judged = true
	case *pb.Structural_Pin:
		done.Pinned = true
	case *pb.Structural_Hold:
		done.Pinned = s.meta.hold(base.CutID(kind.Hold.GetCut()))
	case *pb.Structural_Release:
		s.meta.release(kind.Release)
	case *pb.Structural_Seal:
		s.meta.Sealed = s.meta.Sealed || s.meta.CanSeal()
	case *pb.Structural_Keep:
		s.tail.Drop(s.meta.Keep(kind.Keep))
	default:
		panic(fmt.Sprintf("shard %d: entry %d of term %d holds a change of kind %T, which has no case", s.meta.Group, entry.Index, entry.Term, kind))
	}
	return done
}
