package apply

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// maxGuessedBytes bounds the buffer that is allocated for results before their size is known.
const maxGuessedBytes = 32 << 10

// Query answers a section of queries that the node has already validated. Their handlers see the later of now and
// the shard's time. One whose key a transaction has written is told to wait, since that may have committed. An error
// is Unusable, or a storage fault.
func (s *Shard) Query(db *statedb.DB, packed []byte, now base.Time) (Answer, error) {
	if err := s.loadAgenda(db); err != nil {
		return Answer{}, err
	}
	return s.query(db, packed, now, false)
}

// QueryStale is Query for stale reads, which see a locked key as it was before its transaction.
func (s *Shard) QueryStale(db *statedb.DB, packed []byte, now base.Time) (Answer, error) {
	return s.query(db, packed, now, true)
}

func (s *Shard) query(db *statedb.DB, packed []byte, now base.Time, stale bool) (Answer, error) {
	if err := s.revive(db); err != nil {
		return Answer{}, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	var answer Answer
	var op *definition.Operation
	var call wire.Call
	ahead := cache.Lookahead{Dirty: &s.dirty, Reads: &s.reads}
	calls := 0
	for section := wire.ReadSection(packed); section.Next(&call); calls++ {
		ahead.Add(call.Key)
	}
	ahead.Fetch()
	t := &tx{shard: s, db: db, clock: now, reads: &s.reads}
	for section := wire.ReadSection(packed); t.fault == nil && section.Next(&call); {
		switch {
		case !t.begin(call.Key):
			answer.add(wire.Result{Status: wire.WrongShard})
		case len(answer.Results) > base.MaxResultsBytes || t.evicted:
			answer.add(wire.Result{Status: wire.Again})
		case string(call.Operation) == wire.OpInspect:
			answer.add(t.inspect(call.Argument))
		case !stale && t.lockedOut(true):
			answer.add(wire.Waited(wire.AwaitsLock, lockWait))
		default:
			op = s.operation(call.Operation, op)
			s.tracer.beginCall(answer.Calls)
			answer.add(t.run(op, call.Argument))
			s.tracer.endTurn()
		}
		if answer.Calls == 1 {
			// The other results are often much like the first, so the buffer is sized for them at once.
			answer.Results = slices.Grow(answer.Results, min((calls-1)*len(answer.Results), maxGuessedBytes))
		}
	}
	s.tracer.endSection(&answer)
	if t.fault != nil {
		return Answer{}, fmt.Errorf("shard %d: %w", s.meta.Group, t.fault)
	}
	return answer, nil
}
