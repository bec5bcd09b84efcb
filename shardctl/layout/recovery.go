package layout

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// AllRows returns the whole layout.
func (l *Layout) AllRows() *pb.Layout {
	whole := &pb.Layout{Version: l.Version}
	l.journal.Ascend(func(e journalEntry) bool {
		whole.Rows = append(whole.Rows, e.encoded)
		return true
	})
	return whole
}

// ReadLayout returns all the rows that a state of Machine holds. query answers a section of queries.
func ReadLayout(query func(section []byte) (results []byte, err error)) (*pb.Layout, error) {
	whole := &pb.Layout{}
	for {
		results, err := query(AskForChanges(whole.GetVersion()))
		if err != nil {
			return nil, err
		}
		changes, err := ChangesIn(&sharddpb.Receipt{Results: results})
		if err != nil {
			return nil, err
		}
		whole.Version, whole.Rows = changes.GetVersion(), append(whole.Rows, changes.GetRows()...)
		if changes.GetVersion() >= changes.GetLatest() {
			return whole, nil
		}
	}
}

// WriteLayout returns the commands that give an empty state of Machine the rows of a layout, which
// are numbered from one.
func WriteLayout(whole *pb.Layout, now base.Time) wire.Commands {
	commands, rows := wire.Commands{Head: wire.Head{Stamp: now}}, whole.GetRows()
	for since := uint64(0); since < uint64(len(rows)); {
		changes := page(since, uint64(len(rows)), func(yield func(uint64, []byte) bool) {
			for version := since + 1; version <= uint64(len(rows)) && yield(version, rows[version-1]); {
				version++
			}
		})
		seq := base.Seq(len(commands.Sections) + 1)
		section := wire.BeginSection(nil, base.ClientID{}, seq)
		commands.Sections = append(commands.Sections, AppendWrite(section, seq, now, changes))
		since = changes.GetVersion()
	}
	return commands
}
