package group

import (
	"time"

	"github.com/shardd/shardd/group/watch"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// Only a leader holds watches, and they do not keep it awake. Whenever it could miss a change, it gives
// them all back, and the clients place them again.

func watchID(asked *sharddpb.Watch) watch.ID {
	return watch.ID{Key: string(asked.GetKey()), Token: asked.GetToken()}
}

// watchBytes is about the memory that a held watch takes.
func watchBytes(id watch.ID) int { return 2 * (requestOverhead + len(id.Key)) }

// holdWatch holds a watch, now that a job has looked at its key, or else answers it.
func (r *Replica) holdWatch(w read, found apply.Watched) {
	q, id := w.request, watchID(w.parcel.GetWatch())
	switch {
	case found == apply.NotOwned:
		r.replies.refuse(q, refusal.New(refusal.WrongShard, "shard %d does not own the key", r.group))
		return
	case found == apply.Changed:
		r.debug(event.KeyChangedFirst)
		r.replies.send(q, &sharddpb.Receipt{})
		return
	case w.cancelled:
		r.replies.send(q, &sharddpb.Receipt{})
	case r.seen.Role != raft.Leader:
		r.replies.refuse(q, r.notLeader())
	case r.env.watchBytes+watchBytes(id) > r.env.WatchBytes:
		r.debug(event.TooManyWatches)
		r.replies.refuse(q, refusal.New(refusal.Busy, "node %s has more calls waiting for keys than its budget allows", r.env.Name))
	default:
		r.endWatches(r.watches.Cancel(id), event.WatchCancelled, nil)
		wait := time.Duration(q.parcel.GetWatch().GetWaitUs()) * time.Microsecond
		r.watches.Add(&watch.Watch[request]{ID: id, End: r.env.Now.Add(wait), Caller: q})
		r.env.watchBytes += watchBytes(id)
		r.replies.send(q, &sharddpb.Receipt{Held: true})
		return
	}
	// The job has begun to watch the key, and now nobody waits for it.
	r.watches.Release(id.Key)
}

// endWatches sends each watch its second receipt, which is a refusal unless why is nil.
func (r *Replica) endWatches(ended []*watch.Watch[request], step event.Rare, why *refusal.Error) {
	for _, w := range ended {
		r.debug(step)
		receipt := &sharddpb.Receipt{}
		if why != nil {
			receipt = r.replies.refusal(why)
		}
		r.env.watchBytes -= watchBytes(w.ID)
		receipt.Id = w.Caller.parcel.GetId()
		w.Caller.reply(receipt)
	}
}

// cancelWatch ends a watch. A cancel is served at once and a watch waits for a job, so the watch may
// not be held yet.
func (r *Replica) cancelWatch(named *sharddpb.Watch) {
	r.endWatches(r.watches.Cancel(watchID(named)), event.WatchCancelled, nil)
	r.reads.cancelWatch(watchID(named))
}

func (r *Replica) refuseWatches(why *refusal.Error) {
	r.endWatches(r.watches.Clear(), event.WatchGivenBack, why)
}
