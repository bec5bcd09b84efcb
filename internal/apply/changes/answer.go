package changes

import (
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Source is a shard as its readers see it. The caller holds its apply lock.
type Source struct {
	base.Descriptor
	Revision base.Revision
	// Now is the shard's time, and Term is that of its leader, which alone answers.
	Now    base.Time
	Term   base.Term
	Ledger *Ledger
	Tail   *Tail
	DB     *statedb.DB
	State  State
	// PageBytes is the size at which a page is full.
	PageBytes int
}

// State is the shard's keys as they are now.
type State interface {
	// Positions yields those of the keys in span, in order.
	Positions(base.Span) iter.Seq[base.Position]
	// Fields returns a key's revision, and its fields from the name from on, in order.
	Fields(key, from string) (base.Revision, iter.Seq2[string, []byte])
}

// Answer is a page, or the reason why there is none.
type Answer struct {
	Page *sharddpb.ChangesPage
	// Refused may be wrong, unless the leader has confirmed that it is up to date.
	Refused *refusal.Error
	// Idle is set if the reader would gain nothing by the page, and may as well wait for a change.
	Idle bool
}

// Answer answers an ask that the node has vetted. An error is a storage fault.
func (s *Source) Answer(ask *sharddpb.ChangesAsk) (Answer, error) {
	asked, err := wire.ProgressOf(ask.GetSpans())
	if err != nil || !s.Span.Contains(asked[0].Start) {
		return Answer{Refused: refusal.New(refusal.WrongShard, "shard %d does not own the start of the changes", s.Group)}, nil
	}
	whole := s.Span.Covers(asked[len(asked)-1].Span)
	asked = wire.ClipProgress(asked, s.Span)
	if why := s.whyRefuse(ask, asked); why != nil {
		return Answer{Refused: why}, nil
	}
	page := &sharddpb.ChangesPage{ShardEnd: []byte(s.Span.End), History: uint64(s.Ledger.History), Revision: uint64(s.Revision)}
	if ask.GetSurvey() {
		page.Spans = wire.ProgressProto(s.oldest(asked[0].Cover(asked[len(asked)-1].Span)))
		return Answer{Page: page}, nil
	}
	s.Tail.wanted = true
	behind := func(p wire.Progress) bool { return p.InSnapshot() || p.Revision < s.Tail.from }
	idle := whole && !slices.ContainsFunc(asked, behind)
	p := newPager(s, ask, asked)
	err = p.fill()
	page.Changes, page.Spans, page.More = p.changes, wire.ProgressProto(p.progress), p.full
	return Answer{Page: page, Idle: idle && len(p.changes) == 0 && !p.full}, err
}

func (s *Source) whyRefuse(ask *sharddpb.ChangesAsk, asked []wire.Progress) *refusal.Error {
	ahead := func(p wire.Progress) bool { return p.Revision > s.Revision || p.Vantage.Generation > s.Generation }
	switch name := s.Space.Name; {
	case s.Space.FSM:
		return refusal.New(refusal.ChangesNotKept, "space %q keeps no changes, and cannot, since its machine is an FSM", name)
	case !s.Ledger.Keeps():
		return refusal.New(refusal.ChangesNotKept, "space %q keeps no changes: run \"shardctl space set %s --keep-changes 24h\"", name, name)
	case ask.GetSurvey() && ask.GetHistory() == 0:
		return nil
	case wire.History(ask.GetHistory()) != s.Ledger.History:
		return wire.OtherSpace(name)
	case slices.ContainsFunc(asked, s.Ledger.sawLost) || slices.ContainsFunc(asked, ahead) || base.Revision(ask.GetRevision()) > s.Revision:
		return wire.LostHistory(name)
	case slices.ContainsFunc(asked, s.Ledger.tooOld):
		return refusal.New(refusal.CursorTooOld, "the cursor is too old: space %q keeps its changes for %s, "+
			"and does not have all that follow the cursor; start again from a snapshot", name, s.Ledger.Keep)
	default:
		return nil
	}
}

// reached returns the place of a reader that has every change up to a revision.
func (s *Source) reached(revision base.Revision) wire.Reached {
	return wire.Reached{Revision: revision, Vantage: wire.Vantage{Generation: s.Generation, Epoch: s.Epoch, Term: s.Term}}
}

// oldest returns the progress with which a reader of the oldest changes starts.
func (s *Source) oldest(span base.Span) (list []wire.Progress) {
	for {
		part := s.Ledger.uniform(span)
		list = wire.AppendProgress(list, wire.Progress{Span: part, Reached: s.reached(s.Ledger.oldest(part.Start, s.Now))})
		if part.End == span.End {
			return list
		}
		span.Start = part.End
	}
}
