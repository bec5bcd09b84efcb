package sim

import (
	"errors"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/machine"
)

const machineName = "tally"

// callID names one call in a run, and is the argument of its command.
type callID int

// The tally machine's operations. Each key counts its adds since its last reset.
const (
	opAdd   = "add"
	opReset = "reset"
	opSpoil = "spoil"
	opCount = "count"
	// opLook is a command that writes nothing, and returns the count.
	opLook = "look"
)

// maxRows keeps a key's table small, so that adds delete rows too.
const maxRows = 5

// newMachines returns a machine that uses a value, a table, deletion, errors and panics, and tells
// the oracle each time that one of its commands runs on any replica. Where only leaders run them, its adds are
// random, and some are large.
func newMachines(o *oracle) definition.Machines { return usual.machines(o) }

// machines is newMachines for any edition.
func (e edition) machines(o *oracle) definition.Machines {
	m := machine.New(machineName)
	count := e.register(m)
	rows := machine.NewTable[int, int](m, "rows")

	noise := machine.NewValue[[]byte](m, "noise")
	// read returns the count if the table agrees with it.
	read := func(r machine.Reader) int {
		n := count.Get(r)
		next := max(0, n-maxRows) + 1
		for row := range rows.Ascend(r) {
			if row != next {
				return -1
			}
			next++
		}
		if next != n+1 {
			return -1
		}
		return n
	}
	machine.NewCommand(m, opAdd, func(tx *machine.Tx, id callID) (int, error) {
		n, drawn := read(tx), o.drawNoise()
		o.executed(id, execution{
			key: tx.Key(), before: n, after: n + 1, revision: tx.NextRevision(), noiseFound: len(noise.Get(tx)), noiseLeft: drawn,
		})
		if drawn > 0 {
			noise.Set(tx, make([]byte, drawn))
		} else if len(noise.Get(tx)) > 0 {
			noise.Delete(tx)
		}
		count.Set(tx, n+1)
		rows.Set(tx, n+1, int(id))
		rows.Delete(tx, n+1-maxRows)
		return n + 1, nil
	})
	machine.NewCommand(m, opReset, func(tx *machine.Tx, id callID) (int, error) {
		n := read(tx)
		o.executed(id, execution{key: tx.Key(), before: n, revision: tx.NextRevision(), noiseFound: len(noise.Get(tx))})
		tx.DeleteKey()
		return n, nil
	})
	machine.NewCommand(m, opSpoil, func(tx *machine.Tx, id callID) (int, error) {
		count.Set(tx, -1)
		if id%2 == 0 {
			panic("spoilt")
		}
		return 0, errors.New("spoilt")
	})
	machine.NewCommand(m, opLook, func(tx *machine.Tx, _ callID) (int, error) { return read(tx), nil })
	machine.NewQuery(m, opCount, func(v *machine.View, _ struct{}) (int, error) {
		n := read(v)
		if n != 0 {
			o.shown(v.Key(), v.Revision())
		}
		return n, nil
	})
	addErrands(m, o)
	addTickets(m, o)
	addVices(m, o)
	addBank(m)
	return definition.Machines{machineName: (*definition.Machine)(m)}
}
