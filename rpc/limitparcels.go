package rpc

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// parcelRole is the table of the kinds of parcel that a limited certificate may send, with the role that each takes in
// its shard's space. A kind that is not in it gets zero, and is refused.
func parcelRole(parcel *sharddpb.Parcel) (role certs.Role, what string) {
	switch {
	case len(parcel.GetCommands()) > 0, parcel.GetWatch().GetCommand():
		return certs.Write, "a command"
	case len(parcel.GetQueries()) > 0, parcel.GetScan() != nil, parcel.GetWatch() != nil:
		return certs.Read, "a query"
	default:
		return 0, "this kind of parcel"
	}
}

// parcelNeeds is what a limited certificate must have for one parcel. It is worked out before the parcel reaches the
// loop, and checked there, since only the loop knows what shards and IDs stand for.
type parcelNeeds struct {
	holder certs.Identity
	shard  base.GroupID
	role   certs.Role
	what   string
	// named has the spaces of the homes and locks that the steps of transactions name. Nodes will ask and tell those
	// keys on the caller's word, so it must be one that could have locked them.
	named map[base.SpaceID]bool
}

// needsOf returns nil for a certificate that is not limited.
func needsOf(holder certs.Identity, parcel wire.Vetted) (*parcelNeeds, *refusal.Error) {
	if !holder.Limited() {
		return nil, nil
	}
	needs := &parcelNeeds{holder: holder, shard: base.GroupID(parcel.GetShard())}
	needs.role, needs.what = parcelRole(parcel.Parcel)
	switch {
	case needs.role == 0:
		return nil, notForLimited(holder, needs.what)
	case parcel.BuiltIn == "":
		return needs, nil
	case len(parcel.GetCommands()) == 0:
		return nil, notForLimited(holder, parcel.BuiltIn)
	}
	needs.named = map[base.SpaceID]bool{}
	var call wire.Call
	for section := wire.ReadSection(parcel.GetCommands()); section.Next(&call); {
		if refused := needs.addCall(&call); refused != nil {
			return nil, refused
		}
	}
	return needs, nil
}

func (n *parcelNeeds) addCall(call *wire.Call) *refusal.Error {
	if !wire.BuiltIn(call.Operation) {
		return nil
	}
	switch operation := string(call.Operation); operation {
	case wire.OpCall, wire.OpRenew, wire.OpCommit, wire.OpAbort:
		var step pb.TransactionRequest
		if step.UnmarshalVT(call.Argument) != nil {
			return refusal.New(refusal.Invalid, "the argument of %s does not decode", operation)
		}
		if home := step.GetHome(); home != nil {
			n.named[base.SpaceID(home.GetSpace())] = true
		}
		for _, key := range step.GetKeys() {
			n.named[base.SpaceID(key.GetSpace())] = true
		}
		return nil
	default:
		return notForLimited(n.holder, operation)
	}
}

// check runs on the loop. A nil receiver needs nothing.
func (n *parcelNeeds) check(host Host) *refusal.Error {
	if n == nil {
		return nil
	}
	space, known := host.SpaceOf(n.shard)
	if !known {
		return refusal.New(refusal.WrongShard, "the node holds no replica of shard %d", n.shard)
	}
	if refused := requireInShard(n.holder, n.shard, space, n.role, n.what); refused != nil {
		return refused
	}
	delete(n.named, space.ID)
	for id := range n.named {
		if refused := requireInSpaceID(host, n.holder, id, certs.Write, "a transaction"); refused != nil {
			return refused
		}
	}
	return nil
}

func notForLimited(holder certs.Identity, what string) *refusal.Error {
	return refusal.New(refusal.Denied, "%s is not open to certificate %.64q, which is limited to some spaces: use another certificate", what, holder.Name)
}
