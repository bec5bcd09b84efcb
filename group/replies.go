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
	// aside is set once it has had to wait for a lock.
	aside bool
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
	host  Host
	group base.GroupID
	// The requests that wait for locks count apart, or they could keep out the calls that would release those locks.
	pendingBytes, asideBytes int
	// trace is nil unless the node exports traces.
	trace func(request, *sharddpb.Receipt, []apply.TracedRun)
}

// admit counts a new request, and reports whether it is within the limit. One that is alone always is.
// Either way it must be sent a receipt.
func (rs *replies) admit(q request, limit int) bool {
	counted := rs.counterFor(q)
	alone := *counted == 0
	*counted += q.size()
	return alone || *counted <= limit
}

// setAside counts a request among those that wait for locks from now on, and reports whether there is room for it there.
func (rs *replies) setAside(q *request, limit int) bool {
	if q.aside {
		return true
	}
	rs.pendingBytes -= q.size()
	q.aside = true
	return rs.admit(*q, limit)
}

func (rs *replies) counterFor(q request) *int {
	if q.aside {
		return &rs.asideBytes
	}
	return &rs.pendingBytes
}

// pending reports whether any request waits for its first receipt.
func (rs *replies) pending() bool { return rs.pendingBytes+rs.asideBytes > 0 }

// send takes the runs of the request's traced handlers too, if it had any.
func (rs *replies) send(q request, receipt *sharddpb.Receipt, runs ...apply.TracedRun) {
	counted := rs.counterFor(q)
	*counted -= q.size()
	if *counted < 0 {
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
