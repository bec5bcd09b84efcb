package apply

import (
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// Tally counts how handlers' runs have ended, for the node's metrics. It belongs to one job, so counting takes no
// lock, and it has at most one entry for each of the machine's handlers.
type Tally struct {
	Handlers []Runs
	// first backs Handlers, since most jobs run only one or two.
	first [2]Runs
}

// Runs counts one handler's runs by their status. A run that waits, or that lacked room, is repeated and not counted.
type Runs struct {
	Of    *definition.Operation
	Ended [wire.Invalid + 1]uint32
}

// CountIn sets where the shard's handlers are counted from now on. It may be nil.
func (s *Shard) CountIn(tally *Tally) { s.tally = tally }

// countRun notes how a run of op has ended. A command that every replica runs counts only on the leader, so that
// the nodes' figures add up. An import's rows are no handler's, and each has an operation of its own.
func (s *Shard) countRun(op *definition.Operation, status wire.Status) {
	tally := s.tally
	if tally == nil || status > wire.Invalid || !op.Query && s.unsettled.Term == 0 || op.Name == wire.OpImport {
		return
	}
	for i := range tally.Handlers {
		if runs := &tally.Handlers[i]; runs.Of == op {
			runs.Ended[status]++
			return
		}
	}
	if tally.Handlers == nil {
		tally.Handlers = tally.first[:0]
	}
	runs := Runs{Of: op}
	runs.Ended[status] = 1
	tally.Handlers = append(tally.Handlers, runs)
}
