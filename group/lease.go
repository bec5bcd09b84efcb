package group

import (
	"slices"

	sharddpb "github.com/shardd/shardd/proto"
)

func (q request) wantsLease() bool {
	return !q.writes() && q.parcel.GetRead() == sharddpb.Read_READ_LEASE
}

// confirmByLease spares lease reads their round trip, if this replica holds a lease. Otherwise they
// go the way of any linearizable read. It belongs in Flush, whose clock was read after they arrived:
// in Submit, the reading may be from before a pause.
//
// A lease vouches only for the index. The reads still wait for it to be applied, and so meet any
// split or freeze that has taken their keys away.
func (r *Replica) confirmByLease() {
	if len(r.reads.unconfirmed) == 0 {
		return
	}
	index, held := r.raft.Lease()
	if !held {
		return
	}
	r.reads.unconfirmed = slices.DeleteFunc(r.reads.unconfirmed, func(w read) bool {
		if w.wantsLease() {
			if !r.steering.leased {
				r.steering.leased = true
				r.debug("first read under a lease")
			}
			w.index = index
			r.reads.confirmed = append(r.reads.confirmed, w)
		}
		return w.wantsLease()
	})
}
