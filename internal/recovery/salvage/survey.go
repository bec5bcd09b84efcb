package salvage

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/disk"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl"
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

// store is a node's replicas, outside the engine.
type store struct {
	*disk.Disk
	replicas map[base.GroupID]disk.Replica
	machines hook.Machines
}

func newStore(d *disk.Disk, contents disk.Contents, machines hook.Machines) store {
	s := store{d, map[base.GroupID]disk.Replica{}, machines}
	for _, r := range contents.Replicas {
		s.replicas[r.Group] = r
	}
	return s
}

// shard returns a group's stored state, or nil if it has none.
func (s store) shard(group base.GroupID) (*apply.Shard, error) {
	r := s.replicas[group]
	if r.State == nil {
		return nil, nil
	}
	meta := apply.MetaOf(r.State)
	machine := s.machines[meta.Space.Machine]
	if group == base.ControllerGroup {
		machine = (*hook.Machine)(shardctl.Machine)
	}
	shard := apply.New(meta, machine)
	return shard, shard.Load(r.Records)
}

// replay applies entries to the stored state of a group that has some.
func (s store) replay(group base.GroupID, entries []raft.Entry) (*apply.Replayed, error) {
	shard, err := s.shard(group)
	if err != nil {
		return nil, err
	}
	return shard.Replay(s.State, entries, s.shard)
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
	c.LastIndex, c.LastTerm, c.Reach = uint64(meta.Applied.Index), uint64(meta.Applied.Term), []byte(end.Reach.End)
	if meta.Frozen() {
		c.FrozenFor = uint64(meta.Attempt.Left.Group)
	}
	return c, nil
}

// layout returns the layout at the end of the log of the controller's replica.
func (s store) layout() (*pb.Layout, error) {
	end, err := s.replay(base.ControllerGroup, s.replicas[base.ControllerGroup].Log.Tail)
	if err != nil {
		return nil, err
	}
	return s.readLayout(end)
}

func (s store) readLayout(controller *apply.Replayed) (*pb.Layout, error) {
	return shardctl.ReadLayout(func(section []byte) ([]byte, error) {
		answer, err := controller.Query(s.State, section, controller.Meta().Time)
		return answer.Results, err
	})
}
