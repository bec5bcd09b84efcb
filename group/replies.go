package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// request is a parcel that is owed a receipt.
type request struct {
	parcel wire.Vetted
	reply  func(*sharddpb.Receipt)
}

// requestOverhead stands for the memory around a parcel's bytes.
const requestOverhead = 256

func (q request) size() int {
	p := q.parcel
	return requestOverhead + len(p.GetTraces()) + len(p.GetCommands()) + len(p.GetQueries()) + len(p.GetScan().GetArgument()) + len(p.GetWatch().GetKey()) +
		q.changes().SizeVT()
}

func (q request) writes() bool  { return len(q.parcel.GetCommands()) > 0 }
func (q request) watches() bool { return q.parcel.GetWatch() != nil }

// changes returns what q asks of the change feed, or nil. Such a request is a kind of watch.
func (q request) changes() *sharddpb.ChangesAsk { return q.parcel.GetWatch().GetChanges() }

// readsIn reports whether q is a read in that mode.
func (q request) readsIn(mode sharddpb.Read) bool { return !q.writes() && q.parcel.GetRead() == mode }

// replies sends receipts, and counts the memory of the requests that have not had theirs.
type replies struct {
	host         Host
	group        base.GroupID
	pendingBytes int
	// trace is nil unless the node exports traces.
	trace func(request, *sharddpb.Receipt, []apply.TracedRun)
}

// admit counts a new request, and reports whether it is within the limit. One that is alone always is.
// Either way it must be sent a receipt.
func (rs *replies) admit(q request, limit int) bool {
	alone := !rs.pending()
	rs.pendingBytes += q.size()
	return alone || rs.pendingBytes <= limit
}

// pending reports whether any request waits for its first receipt.
func (rs *replies) pending() bool { return rs.pendingBytes > 0 }

// send takes the runs of the request's traced handlers too, if it had any.
func (rs *replies) send(q request, receipt *sharddpb.Receipt, runs ...apply.TracedRun) {
	rs.pendingBytes -= q.size()
	if rs.pendingBytes < 0 {
		panic(fmt.Sprintf("shard %d: a request was answered twice", rs.group))
	}
	receipt.Id = q.parcel.GetId()
	if rs.trace != nil {
		rs.trace(q, receipt, runs)
	}
	q.reply(receipt)
}

func (rs *replies) refuse(q request, why *refusal.Error) { rs.send(q, rs.refusal(why)) }

func (rs *replies) refuseAll(requests []request, why *refusal.Error) {
	for _, q := range requests {
		rs.refuse(q, why)
	}
}

// refusal returns the receipt for a refusal. A client that came to the wrong place is told where to go.
func (rs *replies) refusal(why *refusal.Error) *sharddpb.Receipt {
	receipt := &sharddpb.Receipt{Refusal: why.Refusal}
	if code := why.GetCode(); code == refusal.NotLeader || code == refusal.WrongShard {
		receipt.Routes = rs.host.Routes(rs.group)
	}
	return receipt
}
