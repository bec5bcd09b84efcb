package changes

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// historyBreak says that a recovery has rebuilt a span, in that generation.
type historyBreak struct {
	span       base.Span
	generation base.Generation
	survived   Survived
}

// Survived is how far the log reached from which a recovery rebuilt a span. The zero value means that nothing is left.
type Survived struct {
	Revision base.Revision
	// Vantage has the term of the log's last entry. Its epoch is that of the stored state, since the rest of the log may
	// never have been committed.
	Vantage wire.Vantage
}

// Break records that a recovery has rebuilt the shard d.
func (l *Ledger) Break(d base.Descriptor, survived Survived) {
	l.breaks = append(slices.Clip(l.breaks), historyBreak{d.Span, d.Generation, survived})
}

// sawLost reports whether a reader may have been given a change that a recovery has lost.
//
// Its revision alone does not tell. If it heard from a later leader than the surviving log did, that leader may have
// replaced the log's last entries with others, which took the same revisions.
func (l *Ledger) sawLost(p wire.Progress) bool {
	return !p.Unseen && slices.ContainsFunc(l.breaks, func(b historyBreak) bool {
		before := p.Vantage.Generation < b.generation && b.span.Overlaps(p.Span)
		return before && (p.Revision > b.survived.Revision || p.Vantage.After(b.survived.Vantage))
	})
}

func breakOf(p *pb.Ledger_Break) historyBreak {
	source := wire.Vantage{Generation: base.Generation(p.GetSourceGeneration()), Epoch: base.Epoch(p.GetSourceEpoch()), Term: base.Term(p.GetSourceTerm())}
	return historyBreak{
		base.Span{Start: base.Position(p.GetStart()), End: base.Position(p.GetEnd())},
		base.Generation(p.GetGeneration()), Survived{base.Revision(p.GetRevision()), source},
	}
}

func (b historyBreak) proto() *pb.Ledger_Break {
	source := b.survived.Vantage
	return &pb.Ledger_Break{
		Start: []byte(b.span.Start), End: []byte(b.span.End), Generation: uint64(b.generation), Revision: uint64(b.survived.Revision),
		SourceGeneration: uint64(source.Generation), SourceEpoch: uint64(source.Epoch), SourceTerm: uint64(source.Term),
	}
}
