package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// request is a parcel that is owed a receipt.
type request struct {
	parcel wire.Vetted
	reply  func(*sharddpb.Receipt)
	// cancelled is set for a watch whose cancel came before it could be held.
	cancelled bool
}

// waitTimeouts is how many election timeouts a request that is in no entry waits here before it is
// sent elsewhere.
const waitTimeouts = 2

// requestOverhead stands for the memory around a parcel's bytes.
const requestOverhead = 256

func (q request) size() int {
	p := q.parcel
	return requestOverhead + len(p.GetCommands()) + len(p.GetQueries()) + len(p.GetScan().GetArgument()) + len(p.GetWatch().GetKey())
}

func (q request) writes() bool { return len(q.parcel.GetCommands()) > 0 }

// Submit takes a parcel that the node has vetted, and calls reply once, perhaps at once. It calls
// it again to end a watch that it has held.
func (r *Replica) Submit(parcel wire.Vetted, reply func(*sharddpb.Receipt)) {
	q := request{parcel: parcel, reply: reply}
	busy := r.pendingBytes > 0 && r.pendingBytes+q.size() > r.env.PendingBytes
	r.pendingBytes += q.size()
	// The status is brought up to date first, so that the request is tied to the right term.
	r.noticeLeadership()
	if parcel.GetWatch().GetCancel() {
		r.cancelWatch(parcel.GetWatch())
		r.send(q, &sharddpb.Receipt{})
		return
	}
	if q.writes() || parcel.GetRead() != sharddpb.Read_READ_STALE {
		r.stir()
	}
	switch {
	case r.removal != nil || r.shard == nil:
		r.refuse(q, r.absent())
	case parcel.GetMachine() != r.meta.Space.Machine:
		r.refuse(q, refusal.New(refusal.Invalid, "space %q is served by machine %q, not %q",
			r.meta.Space.Name, r.meta.Space.Machine, parcel.GetMachine()))
	case r.parked != "":
		r.refuse(q, r.whyParked())
	case r.Closed():
		r.refuse(q, r.whyClosed())
	case r.disputeRefuses(q):
		r.refuse(q, r.whyDisputed())
	case r.meta.Frozen() && r.seen.Role != raft.Leader:
		r.refuse(q, r.notLeader()) // it may be cut off, and the shard long since thawed
	case r.meta.Frozen():
		r.debug("frozen shard refused a call")
		r.refuse(q, refusal.New(refusal.Busy, "shard %d is being merged into shard %d", r.group, r.FrozenFor()))
	case busy:
		r.debug("pushed back")
		r.refuse(q, refusal.New(refusal.Busy, "shard %d has more calls waiting than its budget allows", r.group))
	case r.premature(q):
		r.awaitConfirmation(q)
	case parcel.GetWatch() != nil && r.seen.Role != raft.Leader:
		r.refuse(q, r.notLeader())
	case parcel.GetWatch() != nil, !q.writes() && parcel.GetRead() == sharddpb.Read_READ_STALE:
		r.awaitApply(q, 0)
	case !q.writes() && parcel.GetRead() != sharddpb.Read_READ_LOG:
		r.awaitConfirmation(q)
	case r.seen.Role != raft.Leader:
		r.refuse(q, r.notLeader())
	case r.noRoom != nil:
		r.refuse(q, r.noRoom)
	default:
		r.proposals.queued = append(r.proposals.queued, q)
	}
}

func (r *Replica) send(q request, receipt *sharddpb.Receipt) {
	r.pendingBytes -= q.size()
	receipt.Id = q.parcel.GetId()
	q.reply(receipt)
}

func (r *Replica) answer(q request, answer apply.Answer) {
	r.sample(q, answer.Calls)
	receipt := &sharddpb.Receipt{Results: answer.Results, Routes: r.directions(q)}
	if answer.Misrouted {
		r.debug("misrouted call")
		receipt.Routes = r.env.Host.Routes(r.group)
	}
	r.send(q, receipt)
}
