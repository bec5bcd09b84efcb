package group

import (
	"github.com/shardd/shardd/group/follow"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// A leader answers readers of the change feed from what it has applied, with no round trip, and without waking its group.
// Even a deposed leader's changes were committed, so it can be late but never wrong. Only a survey, which says where
// the changes end, and a refusal, which is final, wait as linearizable reads do.

// follower is an ask that a leader holds until there is a change for it. Like a watch it does not keep the leader awake.
// Whenever it could miss a change it is answered with how far it has got, and its reader asks again.
type follower struct {
	request
	// page has no changes, and one span.
	page *sharddpb.ChangesPage
}

// bytes is the follower's share of the budget for watches. Its page takes no more than its ask.
func (f follower) bytes() int { return 2 * f.size() }

// hasRoomFor leaves half of the budget for watches to the calls that wait, so that readers cannot hold those up.
func (e *Env) hasRoomFor(f follower) bool {
	return e.followerBytes+f.bytes() <= e.WatchBytes/2 && e.watchBytes+f.bytes() <= e.WatchBytes
}

func (e *Env) countFollower(bytes int) {
	e.watchBytes += bytes
	e.followerBytes += bytes
}

// moveTo notes that the follower has no change to get up to a revision.
func (f follower) moveTo(revision base.Revision) {
	f.page.Revision, f.page.Spans[0].Revision = uint64(revision), uint64(revision)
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
	f := follower{w.request, answer.Page}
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
	case !r.env.hasRoomFor(f):
		r.debug(event.TooManyWatches)
		r.turnFollowerAway(f)
	default:
		r.holdFollower(f)
	}
}

// turnFollowerAway has a reader ask again later. One that has been moved on hears of that first, or its cursor would grow old.
func (r *Replica) turnFollowerAway(f follower) {
	if asked := f.changes().GetSpans(); len(asked) > 1 || asked[0].GetRevision() != f.page.GetRevision() {
		r.replies.send(f.request, &sharddpb.Receipt{Changes: f.page})
		return
	}
	r.replies.refuse(f.request, refusal.New(refusal.Busy, "node %s has more readers waiting for changes than its budget allows", r.env.Name))
}

// holdFollower follows wakeFollowers, so that the others have got as far as this one.
func (r *Replica) holdFollower(f follower) {
	token, ask := f.parcel.GetWatch().GetToken(), f.changes()
	r.cancelFollower(token)
	r.env.countFollower(f.bytes())
	r.leader.followers.Add(&follow.Follower[follower]{
		Token: token, Keys: base.Span{Start: base.Position(ask.GetKeyStart()), End: base.Position(ask.GetKeyEnd())},
		Ends: r.env.Now.Add(r.meta.Changes.HoldFor()), Caller: f,
	})
	r.replies.send(f.request, &sharddpb.Receipt{Held: true})
}

// wakeFollowers has the next job answer those whose keys a job has written.
func (r *Replica) wakeFollowers(written apply.Written) {
	table := &r.leader.followers
	if written.After != table.Through {
		r.releaseFollowers() // The shard has moved on unseen.
	}
	for _, woken := range table.Changed(written.Keys) {
		r.debug(event.FollowerWoken)
		f, first := woken.Caller, woken.Caller.changes()
		r.env.countFollower(-f.bytes())
		f.moveTo(table.Through)
		f.parcel.Parcel = &sharddpb.Parcel{Id: f.parcel.GetId(), Watch: &sharddpb.Watch{Token: woken.Token, Changes: &sharddpb.ChangesAsk{
			KeyStart: first.GetKeyStart(), KeyEnd: first.GetKeyEnd(), History: first.GetHistory(), MaxBytes: first.GetMaxBytes(), Spans: f.page.GetSpans(),
		}}}
		r.replies.admit(f.request, r.env.PendingBytes) // It has had room as a watch.
		r.submitChanges(f.request)
	}
	table.Through = r.meta.Revision
}

// ringFollowers answers those whose time is up.
func (r *Replica) ringFollowers() {
	ended := r.leader.followers.Ring(r.env.Now)
	if len(ended) > 0 {
		r.debug(event.FollowerRanOut)
	}
	r.endFollowers(ended)
}

func (r *Replica) cancelFollower(token uint64) { r.endFollowers(r.leader.followers.Cancel(token)) }
func (r *Replica) releaseFollowers()           { r.endFollowers(r.leader.followers.Clear()) }

// endFollowers sends each its second receipt.
func (r *Replica) endFollowers(ended []*follow.Follower[follower]) {
	for _, held := range ended {
		f := held.Caller
		r.env.countFollower(-f.bytes())
		f.moveTo(r.leader.followers.Through)
		f.reply(&sharddpb.Receipt{Id: f.parcel.GetId(), Changes: f.page})
	}
}

// obeyKeep proposes a setting for the shard's changes.
func (r *Replica) obeyKeep(keeping *pb.Keeping) {
	if r.meta.CanKeep(keeping) && !r.life.parked() {
		r.proposeStructural(&pb.Structural{Change: &pb.Structural_Keep{Keep: keeping}})
	}
}
