package group

import (
	"time"

	"github.com/shardd/shardd/group/watch"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/probe"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Only a leader holds watches, and they do not keep it awake. Whenever it could miss a change, it gives
// them all back, and the clients place them again.

func watchID(asked *sharddpb.Watch) watch.ID {
	return watch.ID{Key: string(asked.GetKey()), Token: asked.GetToken()}
}

// holdWatch holds a watch, now that a job has looked at its key, or else answers it.
func (r *Replica) holdWatch(w read, found apply.Watched) {
	q, asked := w.request, w.parcel.GetWatch()
	if found == apply.NotOwned {
		r.replies.refuse(q, refusal.New(refusal.WrongShard, "shard %d does not own the key", r.group))
		return
	}
	held, due := r.newWatch(q)
	if found == apply.Changed {
		r.debug(event.KeyChangedFirst)
		due = 0
	}
	bare, fits := held.Operation == "", r.env.watchBytes+held.Bytes() <= r.env.WatchBytes
	switch {
	case w.cancelled || found == apply.Answered:
		r.replies.send(q, &sharddpb.Receipt{})
	case due <= r.env.Now && (bare || !fits):
		// The call may get further now, and no probe is going to tell.
		r.replies.send(q, &sharddpb.Receipt{})
	case r.seen.Role != raft.Leader:
		r.replies.refuse(q, r.notLeader())
	case !fits:
		r.debug(event.TooManyWatches)
		r.replies.refuse(q, refusal.New(refusal.Busy, "node %s has more calls waiting for keys than its budget allows", r.env.Name))
	default:
		r.endWatches(r.watches.Cancel(watchID(asked)), event.WatchCancelled, nil)
		r.watches.Add(held, due)
		r.env.watchBytes += r.watches.TakeGrowth()
		r.replies.send(q, &sharddpb.Receipt{Held: true})
		return
	}
	// The job has begun to watch the key, and now nobody waits for it.
	r.watches.Release(held.Key)
}

// newWatch also returns the time until which the call asked to wait.
func (r *Replica) newWatch(q request) (_ *watch.Watch[request], due base.Time) {
	asked := q.parcel.GetWatch()
	due = r.env.Now.Add(time.Duration(asked.GetWaitUs()) * time.Microsecond)
	w := &watch.Watch[request]{Call: probe.Call{Key: string(asked.GetKey())}, Token: asked.GetToken(), End: due, Caller: q}
	if wire.Obstructed(base.Revision(asked.GetRevision())) {
		r.debug(event.WatchedObstacle)
		w.Call = probe.Obstructed(w.Key)
	} else if asked.GetOperation() != "" {
		w.Operation, w.Argument, w.Command = asked.GetOperation(), string(asked.GetArgument()), asked.GetCommand()
		w.IdempotencyKey, w.End = string(asked.GetIdempotencyKey()), r.env.Now.Add(wire.MaxWait)
	}
	return w, due
}

// wakeWatches acts on what a job has changed and then probed.
func (r *Replica) wakeWatches(run *job.Run) {
	for _, change := range run.Changes {
		r.endWatches(r.watches.Changed(change), event.WatchWoken, nil)
	}
	if len(run.Probes) > 0 && run.Outcome.Parked == "" {
		r.endWatches(r.watches.Probed(run.Probes, r.env.Now), event.WatchWokenByProbe, nil)
	}
}

// endWatches follows a change to the table. It sends each watch that has left its second receipt, which is a refusal
// unless why is nil.
func (r *Replica) endWatches(ended []*watch.Watch[request], step event.Rare, why *refusal.Error) {
	r.env.watchBytes += r.watches.TakeGrowth()
	for _, w := range ended {
		r.debug(step)
		receipt := &sharddpb.Receipt{}
		if why != nil {
			receipt = r.replies.refusal(why)
		}
		receipt.Id = w.Caller.parcel.GetId()
		w.Caller.reply(receipt)
	}
}

// cancelWatch ends a watch. A cancel is served at once and a watch waits for a job, so the watch may
// not be held yet.
func (r *Replica) cancelWatch(named *sharddpb.Watch) {
	r.endWatches(r.watches.Cancel(watchID(named)), event.WatchCancelled, nil)
	r.cancelFollower(named.GetToken())
	r.reads.cancelWatch(watchID(named))
}

func (r *Replica) refuseWatches(why *refusal.Error) {
	r.endWatches(r.watches.Clear(), event.WatchGivenBack, why)
	r.releaseFollowers()
}
