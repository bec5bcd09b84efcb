// Package memspace is a space in memory, for testing machines without the engine. It is for one
// goroutine, and enforces no limits.
package memspace

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
)

// Space is a machine.Caller and a machine.Scanner.
type Space struct {
	// Time is what handlers are told.
	Time base.Time

	machine  *hook.Machine
	keys     map[string]*store
	revision base.Revision
}

// New returns an empty space that m serves.
func New(m *machine.Machine) *Space {
	return &Space{machine: (*hook.Machine)(m), keys: map[string]*store{}}
}

// Fields returns what is stored for key, without copying it.
func (s *Space) Fields(key string) map[string][]byte {
	if stored := s.keys[key]; stored != nil {
		return stored.fields
	}
	return nil
}

// Call runs an operation, and keeps its writes if it succeeds.
func (s *Space) Call(_ context.Context, req machine.Request) (_ []byte, err error) {
	tx := &store{space: s, key: req.Key, fields: map[string][]byte{}}
	if stored := s.keys[req.Key]; stored != nil {
		tx.fields, tx.revision = maps.Clone(stored.fields), stored.revision
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = &hook.Failure{Machine: req.Machine, Message: fmt.Sprint(cause), Panicked: true}
		}
	}()
	result := s.machine.Operation([]byte(req.Operation)).Run(tx, req.Argument)
	switch {
	case result.Status == wire.Failed:
		name, text := result.Failure()
		return nil, &hook.Failure{Machine: req.Machine, Name: name, Message: text}
	case result.Status != wire.OK:
		return nil, fmt.Errorf("%w: %s", hook.ErrNotApplied, result.Value)
	case tx.wrote:
		s.revision++
		tx.revision, s.keys[req.Key] = s.revision, tx
		if len(tx.fields) == 0 {
			delete(s.keys, req.Key)
		}
	}
	return result.Value, nil
}

// CallJSON is Call as a caller without the machine's Go types makes it.
func (s *Space) CallJSON(ctx context.Context, key, operation, text string) (string, error) {
	op := s.machine.Operation([]byte(operation))
	argument, err := op.ArgumentFromJSON([]byte(text))
	if err != nil {
		return "", err
	}
	result, err := s.Call(ctx, machine.Request{Machine: s.machine.Name(), Operation: operation, Key: key, Argument: argument})
	if err != nil {
		return "", err
	}
	result, err = op.ResultToJSON(result)
	return string(result), err
}

// Scan lists the keys once, and then runs the query on each.
func (s *Space) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	return func(yield func(machine.ScanRow, error) bool) {
		for _, key := range between(s.keys, req.Keys.Start, req.Keys.End) {
			if err := ctx.Err(); err != nil {
				yield(machine.ScanRow{}, err)
				return
			}
			row := machine.ScanRow{Key: key}
			if req.Operation != "" {
				row.Result, row.Err = s.Call(ctx, machine.Request{Machine: req.Machine, Operation: req.Operation, Key: key, Argument: req.Argument})
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

func between[V any](m map[string]V, from, to string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(k string) bool { return k < from || to != "" && k >= to })
}

// store is a hook.Store. Like the engine's, it copies no value on the way in or out.
type store struct {
	space    *Space
	key      string
	fields   map[string][]byte
	revision base.Revision
	wrote    bool
}

func (s *store) Key() string                 { return s.key }
func (s *store) Now() base.Time              { return s.space.Time }
func (s *store) Revision() base.Revision     { return s.revision }
func (s *store) NextRevision() base.Revision { return s.space.revision + 1 }

func (s *store) Get(field string) ([]byte, bool) {
	value, ok := s.fields[field]
	return value, ok
}

func (s *store) Range(from, to string, descending bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for from, to := from, to; ; {
			left := between(s.fields, from, to)
			if len(left) == 0 {
				return
			}
			field := left[0]
			if descending {
				field = left[len(left)-1]
				to = field
			} else {
				from = field + "\x00"
			}
			if !yield(field, s.fields[field]) {
				return
			}
		}
	}
}

func (s *store) Set(field string, value []byte) { s.fields[field], s.wrote = value, true }

func (s *store) Delete(field string) {
	delete(s.fields, field)
	s.wrote = true
}

func (s *store) DeleteKey() {
	clear(s.fields)
	s.wrote = true
}

func (*store) Version() base.Version      { return base.FirstVersion }
func (*store) SetTimer(string, base.Time) { panic("a space in memory has no timers") }
func (*store) CancelTimer(string)         {}
