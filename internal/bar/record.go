package bar

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/pb"
)

// maxRows bounds the layout's table of suspects, which every node holds, to about a megabyte of the longest keys.
const maxRows = 256

// Unrecorded returns the rows that the controller must write for its table to count every incident. recorded
// is that table, by slot, as the last Review was given it.
func (d *Docket) Unrecorded(recorded []*pb.BarRow) (writes []*pb.BarRow) {
	var lastID uint64
	slots := map[suspect]int{}
	for slot, row := range recorded {
		lastID, slots[suspectOf(row.GetSuspect())] = max(lastID, row.GetId()), slot
	}
	// taken holds the slots that this write may not give to a new suspect.
	taken := map[int]bool{}
	for _, row := range d.amended {
		if slot, found := slots[suspectOf(row.GetSuspect())]; found {
			taken[slot] = true
		}
	}
	for _, row := range d.amended {
		slot, found := slots[suspectOf(row.GetSuspect())]
		if !found {
			slot = d.freeSlot(recorded, taken)
		}
		if slot < 0 {
			continue // The next write takes it.
		}
		row = proto.CloneOf(row)
		row.Slot, taken[slot] = uint64(slot), true
		if row.GetBarred() && row.GetId() == 0 {
			lastID++
			row.Id = lastID
		}
		writes = append(writes, row)
	}
	return writes
}

// freeSlot returns a slot that has never been used or else that of the oldest row, sparing bars that are in force
// while it can. It returns -1 if every slot is taken.
func (d *Docket) freeSlot(recorded []*pb.BarRow, taken map[int]bool) int {
	for slot := len(recorded); slot < maxRows; slot++ {
		if !taken[slot] {
			return slot
		}
	}
	best, bestHolds := -1, false
	for slot, row := range recorded {
		holds := slices.ContainsFunc(d.bars, func(b Bar) bool { return b.BarRow == row })
		better := best < 0 || bestHolds && !holds || bestHolds == holds && row.GetTime() < recorded[best].GetTime()
		if better && !taken[slot] {
			best, bestHolds = slot, holds
		}
	}
	return best
}
