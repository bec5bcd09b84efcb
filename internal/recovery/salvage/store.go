package salvage

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/shardctl/layout"
)

// store is a node's replicas, outside the engine.
type store struct {
	*disk.Disk
	replicas map[base.GroupID]disk.Replica
	machines definition.Machines
	// withRecords is set if shards are to have their reply records, which a mere look at them does without.
	withRecords bool
}

func newStore(d *disk.Disk, contents disk.Contents, machines definition.Machines) store {
	s := store{Disk: d, replicas: map[base.GroupID]disk.Replica{}, machines: machines}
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
		machine = (*definition.Machine)(layout.Machine)
	}
	shard := apply.New(meta, machine)
	if !s.withRecords {
		return shard, nil
	}
	records, err := s.State.Records(group)
	if err != nil {
		return nil, err
	}
	return shard, shard.Load(records)
}

// replay applies entries to the stored state of a group that has some.
func (s store) replay(group base.GroupID, entries []raft.Entry) (*apply.Replayed, error) {
	shard, err := s.shard(group)
	if err != nil {
		return nil, err
	}
	return shard.Replay(s.State, entries, s.shard)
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
	return layout.ReadLayout(func(section []byte) ([]byte, error) {
		answer, err := controller.Query(s.State, section, controller.Meta().Time)
		return answer.Results, err
	})
}
