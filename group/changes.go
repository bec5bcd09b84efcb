package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// A leader answers readers of the change feed from what it has applied, with no round trip, and without waking its group.
// Even a deposed leader's changes were committed, so it can be late but never wrong. Only a survey, which says where
// the changes end, and a refusal, which is final, wait as linearizable reads do.

// followers is the asks that a leader holds until there is a change for them, in the order in which they run out. Like
// watches they do not keep it awake, and it gives them back whenever it could miss a change.
type followers []follower

type follower struct {
	request
	// page has no changes. It says how far the reader has got meanwhile.
	page *sharddpb.ChangesPage
	ends base.Time
}

func (f follower) token() uint64 { return f.parcel.GetWatch().GetToken() }

// bytes is the follower's share of the budget for watches. Its page takes no more than its ask.
func (f follower) bytes() int { return 2 * f.size() }

// alarm returns when the first runs out, or zero.
func (fs followers) alarm() base.Time {
	if len(fs) == 0 {
		return 0
	}
	return fs[0].ends
}

// asks returns what a job is to answer once it has applied entries.
func (fs followers) asks() (asks []job.Following) {
	for _, f := range fs {
		first := f.changes()
		asks = append(asks, job.Following{Token: f.token(), Ask: &sharddpb.ChangesAsk{
			KeyStart: first.GetKeyStart(), KeyEnd: first.GetKeyEnd(), History: first.GetHistory(), MaxBytes: first.GetMaxBytes(),
			Spans: f.page.GetSpans(), Revision: f.page.GetRevision(),
		}})
	}
	return asks
}

// submitChanges takes an ask for changes on a leader.
func (r *Replica) submitChanges(q request) {
	w := r.env.newRead(q)
	w.term = r.seen.Term
	if q.changes().GetSurvey() {
		r.reads.awaitConfirmation(w)
	} else {
		r.reads.awaitApply(w, 0)
	}
}

// answerChanges acts on what a job made of an ask.
func (r *Replica) answerChanges(w read, answer changes.Answer) {
	f := follower{w.request, answer.Page, r.env.Now.Add(r.meta.Changes.HoldFor())}
	switch {
	case r.seen.Role != raft.Leader || r.seen.Term != w.term:
		r.replies.refuse(w.request, r.notLeader())
	case answer.Refused != nil && (w.confirmed() || answer.Refused.GetCode() == refusal.WrongShard || answer.Refused.GetCode() == refusal.Busy):
		r.replies.refuse(w.request, answer.Refused)
	case answer.Refused != nil:
		r.debug(event.ChangesNeededConfirming)
		r.wake()
		r.reads.awaitConfirmation(w)
	case !answer.Idle || !w.changes().GetFollow() || w.cancelled:
		r.replies.send(w.request, &sharddpb.Receipt{Changes: answer.Page})
	case r.env.watchBytes+f.bytes() > r.env.WatchBytes:
		r.debug(event.TooManyWatches)
		r.replies.refuse(w.request, refusal.New(refusal.Busy, "node %s has more readers waiting for changes than its budget allows", r.env.Name))
	default:
		r.cancelFollower(f.token())
		r.env.watchBytes += f.bytes()
		r.leader.followers = append(r.leader.followers, f)
		r.replies.send(w.request, &sharddpb.Receipt{Held: true})
	}
}

// serveFollowers acts on what a job made of the held asks. Some may have ended meanwhile, and none has come.
func (r *Replica) serveFollowers(served []job.Following) {
	if len(served) == 0 {
		return
	}
	r.endFollowers(func(f *follower) *sharddpb.Receipt {
		served = served[slices.IndexFunc(served, func(s job.Following) bool { return s.Token == f.token() }):]
		switch answer := served[0].Answer; {
		case answer.Refused != nil:
			return r.replies.refusal(refusal.New(refusal.Busy, "%v", answer.Refused))
		case answer.Idle:
			f.page = answer.Page
		case answer.Page != nil:
			r.debug(event.FollowerWoken)
			return &sharddpb.Receipt{Changes: answer.Page}
		}
		return nil
	})
}

// ringFollowers answers those whose time is up.
func (r *Replica) ringFollowers() {
	r.endFollowers(func(f *follower) *sharddpb.Receipt {
		if f.ends > r.env.Now {
			return nil
		}
		r.debug(event.FollowerRanOut)
		return &sharddpb.Receipt{Changes: f.page}
	})
}

func (r *Replica) cancelFollower(token uint64) {
	r.endFollowers(func(f *follower) *sharddpb.Receipt {
		if f.token() != token {
			return nil
		}
		return &sharddpb.Receipt{Changes: f.page}
	})
}

func (r *Replica) refuseFollowers(why *refusal.Error) {
	r.endFollowers(func(*follower) *sharddpb.Receipt { return r.replies.refusal(why) })
}

// endFollowers sends each follower the second receipt that end returns for it, unless that is nil.
func (r *Replica) endFollowers(end func(*follower) *sharddpb.Receipt) {
	all := r.leader.followers
	kept := all[:0]
	for i := range all {
		f := &all[i]
		receipt := end(f)
		if receipt == nil {
			kept = append(kept, *f)
			continue
		}
		r.env.watchBytes -= f.bytes()
		receipt.Id = f.parcel.GetId()
		f.reply(receipt)
	}
	clear(all[len(kept):])
	r.leader.followers = kept
}

// obeyKeep proposes a setting for the shard's changes.
func (r *Replica) obeyKeep(keeping *pb.Keeping) {
	if r.meta.CanKeep(keeping) && !r.life.parked() {
		r.proposeStructural(&pb.Structural{Change: &pb.Structural_Keep{Keep: keeping}})
	}
}
