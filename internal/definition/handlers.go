package definition

import (
	"iter"
	"maps"
	"slices"
)

// HandlerKind is "command", "query" or "timer".
type HandlerKind string

// The kinds of handler.
const (
	CommandHandler HandlerKind = "command"
	QueryHandler   HandlerKind = "query"
	TimerHandler   HandlerKind = "timer"
)

// Handlers yields the machine's commands and queries by name, and then its timers.
func (m *Machine) Handlers() iter.Seq2[*Operation, HandlerKind] {
	return func(yield func(*Operation, HandlerKind) bool) {
		for _, name := range slices.Sorted(maps.Keys(m.operations)) {
			op, kind := m.operations[name], CommandHandler
			if op.Query {
				kind = QueryHandler
			}
			if !yield(op, kind) {
				return
			}
		}
		for _, name := range slices.Sorted(maps.Keys(m.timers)) {
			if !yield(m.timers[name], TimerHandler) {
				return
			}
		}
	}
}
