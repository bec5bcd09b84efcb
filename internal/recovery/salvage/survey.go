package salvage

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/recovery"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
)

// Survey returns the part of a node's inventory that its disk holds. It runs no user's handler and
// writes nothing. It is exact only if the node is halted.
func Survey(d *disk.Disk) (*pb.Inventory, error) {
	standing, err := d.State.Standing()
	if err != nil {
		return nil, err
	}
	contents, err := d.Peek()
	if err != nil {
		return nil, err
	}
	inventory := &pb.Inventory{Standing: standing, Heard: standing.GetHeard(), Tombstones: map[uint64]uint64{}}
	standing.Heard = nil
	for group, next := range contents.Tombstones {
		inventory.Tombstones[uint64(group)] = uint64(next)
	}
	stored := newStore(d, contents, nil)
	for _, r := range contents.Replicas {
		c, err := stored.describe(r)
		if err == nil && r.Group == base.ControllerGroup && r.State != nil {
			inventory.Recorded, err = stored.layout()
		}
		if err != nil {
			return nil, err
		}
		inventory.Copies = append(inventory.Copies, c)
	}
	return inventory, nil
}

func (s store) describe(r disk.Replica) (*pb.Copy, error) {
	c := &pb.Copy{Shard: uint64(r.Group), Replica: uint64(r.ID), State: r.State}
	if r.State == nil {
		return c, nil
	}
	outline := slices.Clone(r.Log.Tail)
	for i, entry := range outline {
		switch entry.Kind {
		case raft.EntryCommands:
			outline[i].Kind = raft.EntryNoop
		case raft.EntryConfig:
			c.Configs = append(c.Configs, wire.ConfigProto(*entry.Config))
		case raft.EntryStructural:
			var change pb.Structural
			c.Reshaping = c.Reshaping || change.UnmarshalVT(entry.Data) != nil || change.GetSplit() != nil || change.GetMerge() != nil
			if change.GetLoad() != nil {
				outline[i].Kind = raft.EntryNoop
			}
		}
	}
	end, err := s.replay(r.Group, outline)
	if err != nil {
		return nil, err
	}
	meta := end.Meta()
	c.Transactions, err = apply.OpenTransactions(s.State, apply.MetaOf(r.State), r.Log.Tail, recovery.MaxTorn)
	if err != nil {
		return nil, err
	}
	c.LastIndex, c.LastTerm, c.Reach = uint64(meta.Applied.Index), uint64(meta.Applied.Term), []byte(end.Reach.End)
	if meta.Frozen() {
		c.FrozenFor = uint64(meta.Attempt.Left.Group)
	}
	return c, nil
}
