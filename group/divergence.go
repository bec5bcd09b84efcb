package group

import (
	"github.com/shardd/shardd/group/divergence"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// This file joins a replica to package divergence, which decides what to ask and what to rule.

// polling reports whether this replica is the one that compares the digests.
func (r *Replica) polling() bool {
	return r.seen.Established && r.life.stage == active && !r.env.NoDigests
}

// asLeader describes the replica to its poll.
func (r *Replica) asLeader() *divergence.Leader {
	return &divergence.Leader{
		Self: r.self, Name: r.env.Name, Term: r.seen.Term, Config: r.raft.Config(), Meta: &r.meta,
		Witness: &r.witness, Members: &r.members, Tick: r.env.Ticks, Patience: r.env.patience(),
	}
}

// comparing reports whether a leader has yet to finish comparing its replicas. It does not sleep until
// then, since nothing else might ever wake it.
func (r *Replica) comparing() bool { return r.polling() && r.leader.poll.Unfinished(r.asLeader()) }

// recordSteps extends the trail by entries that have been applied.
func (r *Replica) recordSteps(steps ...apply.Step) {
	due := r.leader.poll.Grew(r.witness.Record(steps...))
	if due && r.polling() {
		r.askDigests()
	}
}

func (r *Replica) tickDigests() {
	if !r.polling() {
		return
	}
	r.weighDigests()
	if r.leader.poll.Due(r.env.Ticks) || r.idleFor(r.env.SleepTicks) {
		r.askDigests()
	}
}

func (r *Replica) askDigests() {
	question, nodes := r.leader.poll.Ask(r.asLeader())
	for _, node := range nodes {
		r.env.Out.tell(node, &pb.Note{Body: &pb.Note_DigestAsk{DigestAsk: question}})
	}
}

// weighDigests acts on the answers so far.
func (r *Replica) weighDigests() {
	poll, leader := &r.leader.poll, r.asLeader()
	verdict, opened := poll.Judge(leader)
	if opened {
		r.askDigests()
	}
	if verdict != nil {
		r.proposeVerdict(verdict)
	}
	for _, to := range poll.TakeCopiesDue(leader) {
		r.env.Out.Snapshots = append(r.env.Out.Snapshots, SnapshotWanted{r, to, r.seen.Term})
	}
	poll.Trim(leader)
}

func (r *Replica) proposeVerdict(verdict *pb.Verdict) base.Index {
	return r.proposeStructural(&pb.Structural{Change: &pb.Structural_Verdict{Verdict: verdict}})
}

// digestsHoldUpMerge reports whether a frozen shard's replica must not yet let the shard be absorbed. Its
// trail would end there, and with it the name of any command that differed.
func (r *Replica) digestsHoldUpMerge() bool {
	waits := r.comparing()
	if waits && !r.leader.poll.AskedIn(r.env.Ticks) {
		r.askDigests()
	}
	return waits || r.meta.Divergence != nil || r.leader.poll.AnyDivergent()
}

// DigestAsked takes a leader's question.
func (r *Replica) DigestAsked(from base.NodeID, question *pb.DigestAsk) {
	r.witness.Ask(from, question)
}

func (r *Replica) answerDigest() {
	if !r.life.hasState() {
		return
	}
	if to, answer := r.witness.Answer(r.self.Replica, &r.meta, r.life.parked()); answer != nil {
		r.env.Out.tell(to, &pb.Note{Body: &pb.Note_DigestAnswer{DigestAnswer: answer}})
	}
}

// DigestAnswered takes another replica's answer.
func (r *Replica) DigestAnswered(from base.NodeID, answer *pb.DigestAnswer) {
	r.noticeLeadership()
	if !r.polling() {
		return
	}
	counts, differs := r.leader.poll.Take(r.seen.Term, from, answer)
	if differs {
		r.debug(event.DigestsDiffer, "node", from, "index", answer.GetAsk().GetIndex())
	}
	if counts {
		r.weighDigests()
	}
}

// restartPoll follows a verdict that is durable here.
func (r *Replica) restartPoll() {
	r.leader.poll, r.stats.changed = divergence.After(r.meta.Applied.Index), true
	if r.meta.Divergence != nil {
		r.witness.Reset(r.meta)
	}
	r.obeyVerdict()
}

// obeyVerdict acts on the verdict that is stored with the state, if there is one.
func (r *Replica) obeyVerdict() {
	switch {
	case r.meta.Divergent():
		r.park(wire.DescribeDivergence(r.group, r.meta.Divergence))
	case r.meta.Disputed():
		r.env.Logger.Error("shard disputed", "shard", r.group, "why", base.PrivateQuotes(r.dispute()))
		r.refuseQueued(r.whyDisputed())
		r.refuseWatches(r.whyDisputed())
	}
}

// dispute says why the shard takes no calls, if its replicas are in dispute.
func (r *Replica) dispute() string {
	if !r.meta.Disputed() {
		return ""
	}
	return wire.DescribeDivergence(r.group, r.meta.Divergence)
}

func (r *Replica) whyDisputed() *refusal.Error {
	return refusal.New(refusal.Unavailable, "shard %d takes no calls: %s", r.group, r.dispute())
}
