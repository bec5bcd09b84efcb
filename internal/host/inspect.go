package host

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/snapshot"
)

// Replica describes this node's replica of a group.
func (h *Host) Replica(id base.GroupID) (*sharddpb.ReplicaStatus, bool) {
	s, why := h.present(id)
	if why != nil {
		return nil, false
	}
	return s.Describe(), true
}

// ReadLog describes up to limit of the latest entries that this node has of a group, and calls reply once.
func (h *Host) ReadLog(id base.GroupID, limit int, reply func(*sharddpb.ReadLogResponse, *refusal.Error)) {
	s, why := h.present(id)
	if why != nil {
		reply(nil, why)
		return
	}
	status, count := s.Status(), base.Index(limit)
	read := &job.ReadLog{
		Group: id, From: max(status.First, status.Last-min(status.Last, count)+1), Through: status.Last, Commit: status.Commit,
		NodeNames: map[base.NodeID]string{},
		Then: func(entries []*sharddpb.LogEntry) {
			reply(&sharddpb.ReadLogResponse{Node: h.env.Name, Entries: entries}, nil)
		},
	}
	for _, n := range h.control.Nodes() {
		read.NodeNames[base.NodeID(n.GetId())] = n.GetName()
	}
	h.env.Out.Jobs = append(h.env.Out.Jobs, read)
}

// Pin has the leader of a group propose an entry at which every replica keeps a view of its state.
// It returns the entry's index, and the replicas.
func (h *Host) Pin(id base.GroupID) (base.Index, base.Config, *refusal.Error) {
	s, why := h.present(id)
	if why != nil {
		return 0, base.Config{}, why
	}
	return h.touch(s).Pin()
}

// TakePin hands over the view that a Pin entry made here, which the caller must close. Busy means
// that the replica has not got that far yet.
func (h *Host) TakePin(id base.GroupID, index base.Index) (*snapshot.Source, *refusal.Error) {
	s, why := h.present(id)
	if why != nil {
		return nil, why
	}
	return s.TakePin(index)
}

func (h *Host) present(id base.GroupID) (*slot, *refusal.Error) {
	if s := h.replicas.byGroup[id]; s != nil && !s.Removing() {
		return s, nil
	}
	return nil, h.noReplica(id)
}

// Rebuild takes the next step of an operator's request to rebuild a group's replicas, and returns
// the entry that orders it once that has committed. Busy means that the caller should ask again.
func (h *Host) Rebuild(request *pb.RebuildShardRequest) (base.Index, *refusal.Error) {
	s, why := h.present(base.GroupID(request.GetShard()))
	if why != nil {
		return 0, why
	}
	return h.touch(s).Rebuild(request.GetId(), base.NodeID(request.GetKeep()))
}

func (h *Host) noReplica(id base.GroupID) *refusal.Error {
	return refusal.New(refusal.WrongShard, "node %s holds no replica of shard %d", h.env.Name, id)
}
