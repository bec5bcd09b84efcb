package host

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
)

// Rebuild takes the next step of an operator's request to rebuild a group's replicas, and returns
// the entry that orders it once that has committed. Busy means that the caller should ask again.
func (h *Host) Rebuild(request *pb.RebuildShardRequest) (base.Index, *refusal.Error) {
	s, why := h.present(base.GroupID(request.GetShard()))
	if why != nil {
		return 0, why
	}
	return h.touch(s).Rebuild(request.GetId(), base.NodeID(request.GetKeep()))
}

func (h *Host) digestAsked(from base.NodeID, ask *pb.DigestAsk) {
	if s := h.replicas.byGroup[base.GroupID(ask.GetShard())]; s != nil {
		h.touch(s).DigestAsked(from, ask)
	}
}

func (h *Host) digestAnswered(from base.NodeID, answer *pb.DigestAnswer) {
	if s := h.replicas.byGroup[base.GroupID(answer.GetAsk().GetShard())]; s != nil {
		h.touch(s).DigestAnswered(from, answer)
	}
}
