package apply

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// Query answers a section of queries that the node has vetted, at the node's time. An error is
// Unusable, or a storage fault.
func (s *Shard) Query(db *statedb.DB, packed []byte, now base.Time) (Answer, error) {
	if err := s.revive(db); err != nil {
		return Answer{}, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	var answer Answer
	var op *hook.Operation
	var call wire.Call
	t := &tx{shard: s, db: db, clock: now, recall: &s.recall}
	for section := wire.ReadSection(packed); t.fault == nil && section.Next(&call); {
		switch {
		case !t.begin(call.Key):
			answer.add(wire.Result{Status: wire.WrongShard})
		case len(answer.Results) > base.MaxResultsBytes || t.evicted:
			answer.add(wire.Result{Status: wire.Again})
		default:
			op = s.operation(call.Operation, op)
			answer.add(t.run(op, call.Argument))
		}
	}
	if t.fault != nil {
		return Answer{}, fmt.Errorf("shard %d: %w", s.meta.Group, t.fault)
	}
	return answer, nil
}
