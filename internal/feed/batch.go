package feed

import (
	"fmt"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
)

// Decode unpacks the changes, whose values share the pages' memory. Any goroutine may call it.
func (p Pages) Decode() (machine.Batch, error) {
	batch := machine.Batch{Cursor: p.cursor}
	var fields []machine.ChangedField
	var operation, field string
	for _, page := range p.changes {
		for len(page) > 0 {
			key, packed, rest, err := wire.NextKeyedChange(page)
			var c wire.Change
			if err == nil {
				c, err = wire.ReadChange(packed)
			}
			first := len(fields)
			for len(c.Fields) > 0 && err == nil {
				var name, value []byte
				name, value, c.Fields, err = wire.NextChangedField(c.Fields)
				fields = append(fields, machine.ChangedField{Name: reuse(&field, name), Value: value})
			}
			if err != nil {
				return machine.Batch{}, fmt.Errorf("the node's page of changes: %w", err)
			}
			page = rest
			batch.Changes = append(batch.Changes, machine.Change{
				Machine: p.machine, Key: string(key), Revision: uint64(c.Revision), Time: c.Time.Std(), Operation: reuse(&operation, c.Operation),
				Cleared: c.Cleared, Deleted: c.Deleted, Fields: fields[first:len(fields):len(fields)],
			})
		}
	}
	return batch, nil
}

// reuse returns name as a string. Most names are the same as the last, and then cost no allocation.
func reuse(last *string, name []byte) string {
	if *last != string(name) {
		*last = string(name)
	}
	return *last
}

// Named makes a refusal of the feed match its error in package machine. It returns other errors as they are.
func Named(err error) error {
	if err == nil {
		return nil
	}
	switch why := refusal.From(err); {
	case why == nil:
		return err
	case why.GetCode() == refusal.ChangesNotKept:
		return namedError{why, machine.ErrChangesNotKept}
	case why.GetCode() == refusal.CursorTooOld:
		return namedError{why, machine.ErrCursorTooOld}
	case why.GetCode() == refusal.OtherHistory:
		return namedError{why, machine.ErrOtherHistory}
	default:
		return err
	}
}

type namedError struct {
	why  *refusal.Error
	name error
}

func (e namedError) Error() string   { return e.why.Error() }
func (e namedError) Unwrap() []error { return []error{e.why, e.name} }
