package lineage

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Receive looks at a note from a peer, trusted or not, and reports whether it was for the tracker alone.
func (t *Tracker) Receive(from base.NodeID, note *pb.Note) bool {
	switch body := note.GetBody().(type) {
	case *pb.Note_Beat:
		t.receiveBeat(t.link(from), body.Beat.GetMoment())
	case *pb.Note_Inquiry:
		t.receiveInquiry(t.link(from), body.Inquiry)
		return true
	case *pb.Note_Testimony:
		t.receiveTestimony(t.link(from), body.Testimony)
		return true
	}
	return false
}

func (t *Tracker) receiveBeat(l *link, moment *pb.Moment) {
	l.exempt = moment == nil
	if l.exempt || base.NodeID(moment.GetNode()) != l.peer {
		return
	}
	now := momentOf(moment)
	if !t.peers.advance(now) || t.peers.unsettled(l.peer) {
		t.testify(l.peer, now.Token)
	}
}

func (t *Tracker) receiveInquiry(l *link, inquiry *pb.Inquiry) {
	if inquiry.GetGoneBack() {
		return
	}
	token, now := Token(inquiry.GetToken()), momentOf(inquiry.GetNow())
	l.exempt = false
	// A peer that has just started should not have to wait a tick to be asked in turn.
	l.ask = l.ask || !l.answered && l.absent
	l.absent = false
	replaced := now.Node == l.peer && t.peers.replace(now, momentsOf(inquiry.GetPassed()))
	if replaced && !t.disk.holds(token) {
		l.awaited = token
		return
	}
	t.testify(l.peer, token)
}

// testify tells a peer all that is remembered of it and of others. token is its start, if it is waiting
// for an answer.
func (t *Tracker) testify(to base.NodeID, token Token) {
	testimony := &pb.Testimony{
		Moments: protos(t.peers.all()), Token: uint64(token), Stored: t.disk.holds(token), Witness: t.opts.Name,
	}
	t.notes = append(t.notes, Note{to, &pb.Note{Body: &pb.Note_Testimony{Testimony: testimony}}})
}

func (t *Tracker) receiveTestimony(l *link, testimony *pb.Testimony) {
	var named []Moment
	for _, m := range momentsOf(testimony.GetMoments()) {
		_, met := t.find(m.Node)
		switch {
		case m.Node == t.now.Node && m.Token != t.now.Token:
			named = append(named, m)
		case met:
			t.peers.overhear(m)
		}
	}
	if i := slices.IndexFunc(named, func(m Moment) bool { return !t.own.passed(m) }); i >= 0 {
		t.goneBack(Finding{Witness: testimony.GetWitness(), Missed: named[i]})
	}
	if t.own.GoneBack != nil || Token(testimony.GetToken()) != t.now.Token {
		return
	}
	if !t.own.Running() {
		t.own, t.disk.ownChanged = t.own.begun(t.now), true
	}
	l.named, l.answered = named, true
	l.vouched = l.vouched || testimony.GetStored()
	l.announce = !testimony.GetStored() || len(named) > 0
}

func (t *Tracker) goneBack(finding Finding) {
	if t.own.GoneBack != nil {
		return
	}
	t.own.GoneBack, t.disk.ownChanged = &finding, true
	for _, l := range t.links {
		t.send(l.peer, &pb.Inquiry{GoneBack: true})
	}
}
