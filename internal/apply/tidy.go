package apply

import (
	"fmt"

	"github.com/shardd/shardd/internal/storage/statedb"
)

// Tidying says how much a shard is to keep in memory of what the state DB holds. It changes no outcome.
type Tidying struct {
	// RecallRecords leaves no reply record absent, and ShedRecords leaves as many as it can.
	RecallRecords, ShedRecords bool
	// TimerBytes is how much of its stored timers the shard may index, or zero for all. ShedTimers cuts the index down
	// to that.
	TimerBytes int
	ShedTimers bool
}

// Due reports whether there is anything to do, even for a shard that has no other work.
func (t Tidying) Due() bool { return t.RecallRecords || t.ShedRecords || t.ShedTimers }

// Tidy does as it is told. An error is a storage fault.
func (s *Shard) Tidy(db *statedb.DB, t Tidying) error {
	s.timerRoom = t.TimerBytes
	if t.ShedTimers {
		s.shedTimers()
	}
	if t.RecallRecords {
		if err := s.recallRecords(db); err != nil {
			return fmt.Errorf("shard %d: %w", s.meta.Group, err)
		}
	} else if t.ShedRecords {
		s.records.shed()
	}
	return nil
}
