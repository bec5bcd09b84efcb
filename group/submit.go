package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Submit takes a parcel that the node has vetted, and calls reply once, perhaps at once. It calls
// reply again to end a watch that it has held.
func (r *Replica) Submit(parcel wire.Vetted, reply func(*sharddpb.Receipt)) {
	q := request{parcel: parcel, reply: reply}
	fits := r.replies.admit(q, r.env.PendingBytes)
	// The status is brought up to date first, so that the request is tied to the right term.
	r.noticeLeadership()
	if wire.Cancels(parcel.GetWatch()) {
		r.cancelWatch(parcel.GetWatch())
		r.replies.send(q, &sharddpb.Receipt{})
		return
	}
	stale := q.readsIn(sharddpb.Read_READ_STALE)
	if !stale && (q.changes() == nil || q.changes().GetSurvey()) {
		r.wake()
	}
	leads := r.seen.Role == raft.Leader
	switch why := r.whyRefuse(q, fits); {
	case why != nil:
		r.replies.refuse(q, why)
	case r.env.premature(q, &r.meta):
		// This replica may have missed an upgrade, so the request waits as a linearizable read does.
		r.reads.awaitConfirmation(r.env.newRead(q))
	case (q.watches() || q.parcel.BuiltIn != "") && !leads:
		r.replies.refuse(q, r.notLeader())
	case q.parcel.BuiltIn != "" && q.writes() && !r.meta.RunsOnce():
		r.replies.refuse(q, r.whyNoBuiltIns(q.parcel.BuiltIn))
	case q.changes() != nil:
		r.submitChanges(q)
	case q.watches() || stale:
		r.reads.awaitApply(r.env.newRead(q), 0)
	case !q.writes() && !q.readsIn(sharddpb.Read_READ_LOG):
		r.reads.awaitConfirmation(r.env.newRead(q))
	case !leads:
		r.replies.refuse(q, r.notLeader())
	case r.whyNoEntries() != nil:
		r.replies.refuse(q, r.noRoom)
	default:
		r.proposals.add(q)
	}
}

// whyRefuse returns the reason why the shard cannot take a request here now, or nil. fits says whether
// the request is within the shard's budget.
func (r *Replica) whyRefuse(q request, fits bool) *refusal.Error {
	switch {
	case r.life.removed() || !r.life.hasState():
		return r.whyAbsent()
	case q.parcel.GetMachine() != r.meta.Space.Machine:
		return refusal.New(refusal.Invalid, "space %q is served by machine %q, not %q",
			r.meta.Space.Name, r.meta.Space.Machine, q.parcel.GetMachine())
	case r.life.parked():
		return r.whyParked()
	case r.Closed():
		return r.whyClosed()
	case r.meta.Disputed() && (q.watches() || !q.readsIn(sharddpb.Read_READ_STALE)):
		// Stale reads pass, so that an operator can look at each replica.
		return r.whyDisputed()
	case r.meta.Frozen() && r.seen.Role != raft.Leader:
		// This follower may be cut off, and the shard may have thawed long ago.
		return r.notLeader()
	case r.meta.Frozen():
		r.debug(event.FrozenShardRefused)
		return refusal.New(refusal.Busy, "shard %d is being merged into shard %d", r.group, r.FrozenFor())
	case !fits:
		r.debug(event.PushedBack)
		return refusal.New(refusal.Busy, "shard %d has more calls waiting than its budget allows", r.group)
	default:
		return nil
	}
}

// whyNoBuiltIns refuses a step of a message or a transaction in a shard of the first format. That follows soon after
// the cluster's version has risen.
func (r *Replica) whyNoBuiltIns(operation string) *refusal.Error {
	if wire.ForNodes(operation) || r.env.Host.ClusterVersion() >= base.ClusterV2 || !r.env.Host.Directory().Complete {
		return refusal.New(refusal.Busy, "shard %d has yet to reach cluster version %d", r.group, base.ClusterV2)
	}
	why := refusal.New(refusal.UnknownOperation, "%v", refusal.NeedsV2("a transaction"))
	why.Operation = operation
	return why
}

// answer sends the results of a parcel's calls.
func (r *Replica) answer(q request, answer apply.Answer) {
	if why, all := wire.AllLackedRoom(answer.Results); all {
		r.replies.refuse(q, refusal.New(refusal.DiskFull, "%s", why))
		return
	}
	r.stats.sample(r.env, q, answer.Calls, &r.meta)
	receipt := &sharddpb.Receipt{Results: answer.Results, Routes: r.routesToLeader(q)}
	if answer.Misrouted {
		r.debug(event.Misrouted)
		receipt.Routes = r.env.Host.Routes(r.group)
	}
	r.replies.send(q, receipt, answer.Runs...)
}

// routesToLeader tells the sender of a read that needed the leader where that is, if it is not here.
func (r *Replica) routesToLeader(q request) []*sharddpb.Route {
	if r.seen.Leader == r.self || q.writes() || q.readsIn(sharddpb.Read_READ_STALE) {
		return nil
	}
	return r.env.Host.Routes(r.group)
}

// refuseAll answers every request, for a replica that will answer no more.
func (r *Replica) refuseAll(why *refusal.Error) {
	r.refuseQueued(why)
	r.abandonProposals(0)
	r.replies.refuseAll(r.reads.takeAll(), why)
	r.refuseWatches(why)
}

func (r *Replica) notLeader() *refusal.Error {
	if r.seen.Leader.Node == 0 {
		return refusal.New(refusal.NotLeader, "shard %d has no leader that node %s can reach", r.group, r.env.Name)
	}
	return r.namingLeader(refusal.New(refusal.NotLeader, "node %s does not lead shard %d", r.env.Name, r.group))
}

func (r *Replica) whyAbsent() *refusal.Error {
	if r.life.removed() {
		return refusal.New(refusal.WrongShard, "shard %d has left node %s", r.group, r.env.Name)
	}
	return r.namingLeader(refusal.New(refusal.NotLeader, "node %s holds no data of shard %d yet", r.env.Name, r.group))
}

func (r *Replica) whyParked() *refusal.Error {
	return refusal.New(refusal.Unavailable, "shard %d is parked on node %s: %s", r.group, r.env.Name, r.life.problem)
}

// namingLeader adds to a refusal the node that the client should try next.
func (r *Replica) namingLeader(why *refusal.Error) *refusal.Error {
	why.Leader = uint64(r.seen.Leader.Node)
	return why
}
