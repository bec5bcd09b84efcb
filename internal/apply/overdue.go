package apply

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Overdue reports whether a parcel of queries, a scan or a survey of changes would read a key that has a timer which was
// due by asOf and has not fired. An error is a storage fault.
func (s *Shard) Overdue(db *statedb.DB, parcel *sharddpb.Parcel, asOf base.Time) (bool, error) {
	due := func(t timer) bool { return t.due != 0 && t.due <= asOf }
	// A frozen shard fires no timers, and turns its reads away.
	if !due(timer{due: s.meta.NextTimer}) || s.meta.Frozen() {
		return false, nil
	}
	if err := s.loadTimers(db); err != nil {
		return false, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	if parcel.GetScan() != nil || parcel.GetWatch().GetChanges().GetSurvey() {
		first := s.timers.first()
		return due(first), s.timers.err()
	}
	var call wire.Call
	for section := wire.ReadSection(parcel.GetQueries()); section.Next(&call); {
		if slices.ContainsFunc(s.timers.of(call.Key), due) {
			return true, nil
		}
	}
	return false, s.timers.err()
}
