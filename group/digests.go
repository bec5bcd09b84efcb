package group

import (
	"math"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// A leader tells the other replicas its digest as of some entry, and each answers with its own. The
// answer repeats the question, so one that is late, repeated or out of order is still true.

const (
	// A busy leader asks every digestTicks, or sooner once its trail has grown by digestBytes.
	digestTicks = 5
	digestBytes = 128 << 10
	// maxTrailBytes bounds a replica's trail, at some tens of thousands of commands. Of that,
	// absentTrailBytes is kept for a member that is down, so that idle shards stay small.
	maxTrailBytes    = 2 << 20
	absentTrailBytes = 4 << 10
)

// digests is what any replica keeps in order to be compared.
type digests struct {
	trail apply.Trail
	// ask is the question that waits for apply, and asker the node that put it.
	ask   *pb.DigestAsk
	asker base.NodeID
}

// poll is what a leader has heard of the others' digests, since it was elected or the last verdict.
type poll struct {
	respondents []respondent
	// since is the entry of that verdict. Answers about earlier ones count for nothing.
	since base.Index
	// askedAt is the tick of the last question, and grown the bytes of trail since.
	askedAt, grown int
	// deadline, if not zero, is the tick by which a difference must be ruled on. Commands wait
	// meanwhile, so that all replicas come to answer for the same digest.
	deadline int
}

// respondent is another member's latest answer.
type respondent struct {
	base.Member
	// index is the entry that it was asked about, or zero if it has not answered. ours and theirs
	// are the leader's digest there and its own.
	index        base.Index
	ours, theirs apply.Digest
	// agreed is the last entry at which they were the same, and trail is set while they are not.
	agreed base.Index
	trail  *apply.Trail
	parked bool
	oddAt  base.Index
	// copyAt is the tick before which it is sent no copy of the state.
	copyAt int
}

func (w *respondent) differs() bool { return w.trail != nil }

// respondents returns one for each other member.
func (r *Replica) respondents() []respondent {
	p, config := &r.steering.poll, r.raft.Config()
	p.respondents = slices.DeleteFunc(p.respondents, func(w respondent) bool { return !config.Has(w.Member) })
	for _, side := range [...][]base.Member{config.Voters, config.Outgoing, config.Learners} {
		for _, m := range side {
			if m != r.self && p.find(m) == nil {
				p.respondents = append(p.respondents, respondent{Member: m})
			}
		}
	}
	return p.respondents
}

func (p *poll) find(m base.Member) *respondent {
	if i := slices.IndexFunc(p.respondents, func(w respondent) bool { return w.Member == m }); i >= 0 {
		return &p.respondents[i]
	}
	return nil
}

// forget drops the answer of a node that has restarted. It runs its latest entries again, and a
// handler that is not deterministic may now do otherwise.
func (p *poll) forget(node base.NodeID) {
	p.respondents = slices.DeleteFunc(p.respondents, func(w respondent) bool { return w.Node == node })
}

// polling reports whether this replica is the one that compares the digests.
func (r *Replica) polling() bool {
	return r.seen.Established && r.parked == "" && r.removal == nil && !r.env.NoDigests
}

// current reports whether w has answered for the digest that the leader has now.
func (r *Replica) current(w *respondent) bool {
	return w.index != 0 && !w.parked && w.ours == r.meta.Digest
}

// able reports whether w can be expected to answer with a digest.
func (r *Replica) able(w *respondent) bool {
	p, _ := r.raft.Progress(w.Member)
	return r.live(w.Node) && (!w.parked || !p.Passive)
}

func (r *Replica) awaited(w respondent) bool { return r.able(&w) && !r.current(&w) }

// comparing reports whether a leader has yet to hear from a replica, rule on one or rebuild one. It
// does not sleep until then, since nothing else might ever wake it.
func (r *Replica) comparing() bool {
	return r.polling() && (r.inquiring() || slices.ContainsFunc(r.respondents(), func(w respondent) bool {
		return r.awaited(w) || r.owedCopy(&w)
	}))
}

// digestsAgree reports whether every replica that can answer has been found equal to the leader, and
// none has since been found to differ.
func (r *Replica) digestsAgree() bool {
	if r.env.NoDigests {
		return true
	}
	return r.meta.Divergence == nil && !slices.ContainsFunc(r.respondents(), func(w respondent) bool {
		return w.differs() || w.oddAt != 0 || r.able(&w) && w.agreed == 0
	})
}

// follow extends the trail by the entries that a job has applied.
func (r *Replica) follow(steps ...apply.Step) {
	for _, step := range steps {
		r.digests.trail.Add(step)
		r.steering.poll.grown += step.Bytes()
	}
	r.digests.trail.Forget(math.MaxUint64, maxTrailBytes)
	if r.steering.poll.grown >= digestBytes && r.polling() {
		r.askDigests()
	}
}

// followChange is follow for a structural entry that is durable here.
func (r *Replica) followChange(done *structural) {
	if done.verdict {
		r.judged()
	} else if len(done.absorbed) > 0 {
		r.follow(apply.Step{Index: r.meta.Applied.Index, Digest: r.meta.Digest})
	}
}

func (r *Replica) tickDigests() {
	if !r.polling() {
		return
	}
	r.weighDigests()
	p := &r.steering.poll
	if r.env.Ticks-p.askedAt >= digestTicks || p.deadline != 0 || r.env.Ticks-r.stirred >= r.env.SleepTicks {
		r.askDigests()
	}
}

func (r *Replica) askDigests() {
	r.steering.poll.askedAt, r.steering.poll.grown = r.env.Ticks, 0
	var note *pb.Note
	for _, w := range r.respondents() {
		if !r.awaited(w) {
			continue
		}
		if note == nil {
			note = &pb.Note{Body: &pb.Note_DigestAsk{DigestAsk: &pb.DigestAsk{
				Shard: uint64(r.group), Term: uint64(r.seen.Term), Index: uint64(r.meta.Applied.Index), Digest: uint64(r.meta.Digest),
			}}}
		}
		r.tell(w.Node, note)
	}
}

// holdsUpMerge reports whether a frozen shard's replica must not yet let it be absorbed. Its trail
// would end there, and with it the name of any command that differed.
func (r *Replica) holdsUpMerge() bool {
	waits := r.comparing()
	if waits && r.steering.poll.askedAt != r.env.Ticks {
		r.askDigests()
	}
	return waits || r.meta.Divergence != nil || slices.ContainsFunc(r.steering.poll.respondents, func(w respondent) bool { return w.oddAt != 0 })
}

// DigestAsked takes a leader's question. A replica that lags keeps the older one, or it might never
// reach any.
func (r *Replica) DigestAsked(from base.NodeID, ask *pb.DigestAsk) {
	if d := &r.digests; d.ask == nil || ask.GetTerm() > d.ask.GetTerm() {
		d.ask, d.asker = ask, from
	}
}

func (r *Replica) answerDigest() {
	d := &r.digests
	index := base.Index(d.ask.GetIndex())
	if d.ask == nil || r.shard == nil || r.parked == "" && r.meta.Applied.Index < index {
		return
	}
	answer := &pb.DigestAnswer{Ask: d.ask, Replica: uint64(r.self.Replica), Parked: r.parked != ""}
	d.ask = nil
	switch digest, known := d.trail.At(index); {
	case r.meta.Odd():
		answer.OddAt = uint64(r.meta.Applied.Index)
	case answer.GetParked():
	case !known:
		return // the leader's next question will be about a later entry
	case uint64(digest) == answer.GetAsk().GetDigest():
		answer.Digest = uint64(digest)
		d.trail.Forget(index, 0)
	default:
		answer.Digest, answer.Trail = uint64(digest), d.trail.Proto()
	}
	r.tell(d.asker, &pb.Note{Body: &pb.Note_DigestAnswer{DigestAnswer: answer}})
}

// DigestAnswered takes another replica's answer.
func (r *Replica) DigestAnswered(from base.NodeID, answer *pb.DigestAnswer) {
	r.noticeLeadership()
	p, ask := &r.steering.poll, answer.GetAsk()
	w, index := p.find(base.Member{Node: from, Replica: base.ReplicaID(answer.GetReplica())}), base.Index(ask.GetIndex())
	if w == nil || !r.polling() || base.Term(ask.GetTerm()) != r.seen.Term || index < max(p.since, w.index) {
		return
	}
	w.index, w.ours, w.theirs = index, apply.Digest(ask.GetDigest()), apply.Digest(answer.GetDigest())
	w.parked, w.oddAt, w.trail = answer.GetParked(), base.Index(answer.GetOddAt()), nil
	switch {
	case w.parked:
	case w.ours == w.theirs:
		w.agreed = index
	default:
		r.debug("digests differ", "node", from, "index", index)
		w.trail = apply.TrailOf(answer.GetTrail())
	}
	r.weighDigests()
}

// weighDigests acts on the answers so far, and drops the trail that nobody will need.
func (r *Replica) weighDigests() {
	r.judge()
	r.sendCopies()
	all, able := r.meta.Applied.Index, r.meta.Applied.Index
	for _, w := range r.respondents() {
		if w.oddAt == 0 {
			all = min(all, w.agreed)
		}
		if r.able(&w) {
			able = min(able, w.agreed)
		}
	}
	r.digests.trail.Forget(all, 0)
	r.digests.trail.Forget(able, absentTrailBytes)
}
