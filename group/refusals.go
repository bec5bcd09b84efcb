package group

import (
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

func (r *Replica) refuse(q request, why *refusal.Error) { r.send(q, r.refusing(why)) }

func (r *Replica) refusing(why *refusal.Error) *sharddpb.Receipt {
	receipt := &sharddpb.Receipt{Refusal: why.Refusal}
	if code := why.GetCode(); code == refusal.NotLeader || code == refusal.WrongShard {
		receipt.Routes = r.env.Host.Routes(r.group)
	}
	return receipt
}

// refuseAll answers every request, for a replica that will answer no more.
func (r *Replica) refuseAll(why *refusal.Error) {
	r.refuseQueued(why)
	r.abandonProposals(0)
	r.refuseReads(why)
	r.refuseWatches(why)
}

func (r *Replica) notLeader() *refusal.Error {
	if r.seen.Leader.Node == 0 {
		return refusal.New(refusal.NotLeader, "shard %d has no leader that node %s can reach", r.group, r.env.Name)
	}
	why := refusal.New(refusal.NotLeader, "node %s does not lead shard %d", r.env.Name, r.group)
	why.Leader = uint64(r.seen.Leader.Node)
	return why
}

func (r *Replica) absent() *refusal.Error {
	if r.removal != nil {
		return refusal.New(refusal.WrongShard, "shard %d has left node %s", r.group, r.env.Name)
	}
	why := refusal.New(refusal.NotLeader, "node %s holds no data of shard %d yet", r.env.Name, r.group)
	why.Leader = uint64(r.seen.Leader.Node)
	return why
}

func (r *Replica) whyParked() *refusal.Error {
	return refusal.New(refusal.Unavailable, "shard %d is parked on node %s: %s", r.group, r.env.Name, r.parked)
}
