package lineage

import (
	"fmt"
	"slices"
)

const (
	// maxStarts bounds a record. Only starts that a peer answered are in it, so restarts out of the
	// peers' reach push nothing out.
	maxStarts = 4096
	// bootsSkipped puts a directory that an operator has accepted past every start that it forgot.
	bootsSkipped = 1_000_000
)

// Record is what a node knows of its own past. Its methods return changed copies, since a record may be
// on its way to the disk.
type Record struct {
	Starts []Start `json:"starts,omitempty"`
	// Since is the first boot that the record speaks for. Earlier moments are taken to have been passed.
	Since uint64 `json:"since,omitzero"`
	// GoneBack is set once the directory is known to be an older copy.
	GoneBack *Finding `json:"gone_back,omitempty"`
}

// Start is one run of a node.
type Start struct {
	Boot  uint64 `json:"boot"`
	Token Token  `json:"token"`
	// Commits is how far the log had come when the run ended. It is known only once Running is unset.
	Commits Commits `json:"commits,omitzero"`
	Running bool    `json:"running,omitzero"`
}

// Finding is the proof that a directory is an older copy.
type Finding struct {
	// Witness names the peer that remembered Missed, a moment that the directory has not been through.
	Witness string `json:"witness"`
	Missed  Moment `json:"missed"`
}

// Code is what an operator quotes to accept the directory in spite of this finding, and of no other.
func (f *Finding) Code() string {
	return fmt.Sprintf("%08x", uint32(f.Missed.Token)^uint32(f.Missed.Commits))
}

// Running reports whether the latest start has yet to be ended.
func (r Record) Running() bool { return len(r.Starts) > 0 && r.Starts[len(r.Starts)-1].Running }

// Ended closes the latest start at the commits that the log holds. That must be stored before the log is
// written again, or new commits would pass for those that an older copy lacks.
func (r Record) Ended(at Commits) Record {
	if r.Running() {
		r.Starts = slices.Clone(r.Starts)
		last := &r.Starts[len(r.Starts)-1]
		last.Commits, last.Running = at, false
	}
	return r
}

// Accepted returns the record of an older copy that an operator has chosen to run as it is. The node's
// count of starts, which stands at boot, must go on from the new record's Since.
func (r Record) Accepted(boot uint64) Record {
	return Record{Since: max(boot, r.GoneBack.Missed.Boot) + bootsSkipped}
}

func (r Record) begun(now Moment) Record {
	r.Starts = append(slices.Clone(r.Starts), Start{Boot: now.Boot, Token: now.Token, Running: true})
	if len(r.Starts) > maxStarts {
		r.Since, r.Starts = r.Starts[0].Boot+1, r.Starts[1:]
	}
	return r
}

// passed reports whether the directory has been through a moment of an earlier start.
func (r Record) passed(m Moment) bool {
	if m.Boot < r.Since {
		return true
	}
	i := slices.IndexFunc(r.Starts, func(s Start) bool { return s.Token == m.Token })
	return i >= 0 && r.Starts[i].Commits >= m.Commits
}
