package layout

import "github.com/shardd/shardd/internal/pb"

// BarRow returns the row that records what a call is suspected of.
func BarRow(b *pb.BarRow) *pb.Row { return &pb.Row{Kind: &pb.Row_Bar{Bar: b}} }

// putBar takes a row of the table of suspects. Slots are given out in order, but a copy of the layout gets the
// rows in the order of their last change, so there may be a gap until the rest have come.
func (l *Layout) putBar(row *pb.BarRow) {
	for uint64(len(l.Bars)) <= row.GetSlot() {
		l.Bars = append(l.Bars, nil)
	}
	l.Bars[row.GetSlot()] = row
}
