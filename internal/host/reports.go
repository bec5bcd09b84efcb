package host

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const (
	// maxReports keeps a note of reports far below the size of a message, even with the longest keys.
	maxReports = 512
	// reportTicks is how long reports go unacknowledged before their shards are reported again.
	reportTicks = 3
)

// reports is the news of this node's shards that the controller's leader has yet to acknowledge.
type reports struct {
	// term is that of the controller's leader to which they went.
	term   base.Term
	serial uint64
	unsent []*slot
	sent   []sentReports
}

type sentReports struct {
	serial uint64
	tick   int
	slots  []*slot
}

func (h *Host) report(s *slot) {
	if !s.unreported {
		s.unreported = true
		h.reports.unsent = append(h.reports.unsent, s)
	}
}

func (h *Host) flushReports() {
	rs := &h.reports
	leader, term := h.control.Leader()
	if leader == 0 {
		return
	}
	if term != rs.term {
		rs.term = term
		for s := range h.replicas.inOrder.Ascend {
			if s.Status().Established || s.Parked() {
				h.report(s)
			}
		}
	}
	for slots := range slices.Chunk(rs.unsent, maxReports) {
		rs.serial++
		note := &pb.Reports{Serial: rs.serial, Boot: h.boot}
		for _, s := range slots {
			s.unreported = false
			note.Reports = append(note.Reports, s.Report())
		}
		rs.sent = append(rs.sent, sentReports{rs.serial, h.env.Ticks, slots})
		h.note(leader, &pb.Note{Body: &pb.Note_Reports{Reports: note}})
	}
	rs.unsent = nil
}

func (h *Host) reportsSeen(seen *pb.ReportsSeen) {
	if seen.GetBoot() == h.boot && base.Term(seen.GetControllerTerm()) == h.reports.term {
		h.reports.sent = slices.DeleteFunc(h.reports.sent, func(r sentReports) bool { return r.serial == seen.GetSerial() })
	}
}

func (h *Host) tickReports() {
	rs := &h.reports
	for len(rs.sent) > 0 && h.env.Ticks-rs.sent[0].tick >= reportTicks {
		for _, s := range rs.sent[0].slots {
			h.report(s)
		}
		rs.sent = slices.Delete(rs.sent, 0, 1)
	}
}
