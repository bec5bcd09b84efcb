package bar

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const (
	// firstTerm is how long a bar that lapses lasts the first time. It doubles at each recurrence, up to
	// maxDoublings times, which is about 17 hours.
	firstTerm    = time.Minute
	maxDoublings = 10
	// suspicionLife is how long a death, or a bar that has lapsed, waits for another death. It outlasts the
	// five minutes for which a supervisor may put off a restart.
	suspicionLife = 10 * time.Minute
	// strikeLife is how long after a bar has lapsed the next one still counts as a recurrence.
	strikeLife = 24 * time.Hour
)

// inForce reports whether a row bars its suspect at a time.
func inForce(row *pb.BarRow, now base.Time) bool {
	return row.GetBarred() && (row.GetUntil() == 0 || now < base.Time(row.GetUntil()))
}

// counts reports whether a row has taken an incident into account.
func counts(row *pb.BarRow, id *pb.IncidentID) bool {
	return slices.ContainsFunc(row.GetCounted(), func(last *pb.IncidentID) bool {
		return last.GetNode() == id.GetNode() && compareIDs(last, id) >= 0
	})
}

func compareIDs(a, b *pb.IncidentID) int {
	return cmp.Or(cmp.Compare(a.GetBoot(), b.GetBoot()), cmp.Compare(a.GetSerial(), b.GetSerial()))
}

// judge changes a row to take an incident into account. A node's incidents must come in their order.
func judge(row *pb.BarRow, incident *pb.Incident) {
	id, now := incident.GetId(), base.Time(incident.GetTime())
	row.Counted = slices.DeleteFunc(row.Counted, func(last *pb.IncidentID) bool { return last.GetNode() == id.GetNode() })
	row.Counted = append(row.Counted, id)

	switch harm := incident.GetHarm(); {
	case harm == pb.Harm_HARM_DELAY && row.GetHarm() == pb.Harm_HARM_HANG:
		// The handler was only slow, and that may have been the disk's fault.
		barForATerm(row, now)
	case row.GetBarred() && row.GetUntil() == 0:
		return
	case harm == pb.Harm_HARM_CRASH || harm == pb.Harm_HARM_HANG:
		row.Barred, row.Until = true, 0
	case harm != pb.Harm_HARM_DEATH || inForce(row, now):
		return
	case row.GetSuspect().GetEntry() != 0:
		judgeDeathInEntry(row, id.GetNode())
	default:
		judgeDeath(row, now)
	}
	row.Harm, row.Node, row.Time = incident.GetHarm(), id.GetNode(), int64(now)
}

// judgeDeath bars a call if the death is not the first of late.
func judgeDeath(row *pb.BarRow, now base.Time) {
	last := base.Time(max(row.GetTime(), row.GetUntil()))
	if now.Sub(last) > strikeLife {
		row.Strikes = 0
	}
	if row.GetHarm() != pb.Harm_HARM_UNSPECIFIED && now.Sub(last).Abs() <= suspicionLife {
		barForATerm(row, now)
	} else {
		row.Barred, row.Until = false, 0
	}
}

// judgeDeathInEntry bars an entry in which one node has died twice. Deaths on different nodes show nothing, since
// replicas run an entry at the same moment, and may lose power together. The bar does not lapse, since every
// replica would run the entry again at once.
func judgeDeathInEntry(row *pb.BarRow, node uint64) {
	if slices.Contains(row.GetDied(), node) {
		row.Barred = true
	} else {
		row.Died = append(row.Died, node)
	}
}

func barForATerm(row *pb.BarRow, now base.Time) {
	row.Barred, row.Until = true, int64(now.Add(firstTerm<<min(row.GetStrikes(), maxDoublings)))
	row.Strikes++
}

// Lifted returns a row that bars nothing and suspects nothing, and that counts the same incidents as row.
func Lifted(row *pb.BarRow, now base.Time) *pb.BarRow {
	return &pb.BarRow{Slot: row.GetSlot(), Suspect: row.GetSuspect(), Counted: row.GetCounted(), Id: row.GetId(), Time: int64(now)}
}
