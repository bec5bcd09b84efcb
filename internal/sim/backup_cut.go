package sim

import (
	"time"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// cutting is how far an archive of one moment has got. It stands in for the client's part in that.
type cutting struct {
	attempts uint32
	// result is nil until a cut counts. Its views are then taken off one by one.
	result *sharddpb.CutResponse
	// giveUp is when the attempt, or the search for the next view, has taken too long.
	giveUp time.Duration
}

// advanceCut asks some node for a cut, or reads the next of its views.
func (a *archive) advanceCut() {
	c := &a.cutting
	if a.now >= c.giveUp {
		a.askForCut()
		return
	}
	if c.result == nil {
		return
	}
	wanted := c.result.GetViews()[0]
	n := a.byID(base.NodeID(pick(a.rand, wanted.GetNodes()...)))
	if n == nil || !n.answers() {
		return
	}
	n.do(n.life, func() {
		id := base.CutID(c.result.GetCut())
		view, why := n.life.host.TakeView(host.View{Cut: id, Group: base.GroupID(wanted.GetShard()), Index: base.Index(wanted.GetIndex())})
		if why != nil {
			return
		}
		c.result.Views, c.giveUp = c.result.GetViews()[1:], a.now+2*a.electionTimeout()
		a.addPart(view, base.Position(view.State().GetShard().GetStart()))
		a.finished = len(c.result.GetViews()) == 0
		n.life.host.KeepCut(id, a.finished)
		if a.finished {
			a.finishCut()
		}
	})
}

func (a *archive) askForCut() {
	n, c := pick(a.rand, a.nodes...), &a.cutting
	if !n.answers() {
		return
	}
	if c.result != nil {
		a.reach(cutViewLost)
	}
	request := &sharddpb.CutRequest{Attempt: min(c.attempts, 1)}
	for _, saved := range a.spaces {
		saved.Parts, request.Spaces = nil, append(request.Spaces, saved.GetBlueprint().GetSpace().GetId())
	}
	c.attempts++
	c.result, c.giveUp = nil, a.now+8*a.electionTimeout()
	attempt := c.attempts
	n.do(n.life, func() {
		n.life.host.Cut(request, func(result *sharddpb.CutResponse, why *refusal.Error) {
			a.say("cut %d ends: %v %v", attempt, result, why)
			switch {
			case attempt != c.attempts:
			case why != nil:
				a.reach(cutFailed)
				c.giveUp = a.now + a.about(a.electionTimeout())
			default:
				c.result, c.giveUp = result, a.now+2*a.electionTimeout()
				a.decisions = backup.NewDecisions(result.GetCommitted())
			}
		})
	})
}

// finishCut checks the bank's books, if the archive has all of them.
func (a *archive) finishCut() {
	a.readKeys()
	a.reach(backupFinished)
	if len(a.spaces) == 1 {
		return
	}
	b := a.readBooks(a)
	a.checkBooks(b)
	if len(b.unsettled) > 0 {
		a.reach(cutCaughtWork)
	}
}

// backUp returns an archive of all the bank's spaces.
func (w *world) backUp() *archive {
	w.within("find the controller", func() bool { return w.operator.leader() != nil })
	a := w.newArchive(w.operator.leader(), spaceName, vaultName)
	var step func()
	step = func() {
		if !a.finished {
			a.advance()
			w.after(w.about(archivePause), step)
		}
	}
	step()
	w.within("make a backup", func() bool { return a.finished })
	return a
}
