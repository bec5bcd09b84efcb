// Package meter is a user's machine and its client, for the test of upgrades. That test also builds it
// against the last release, so it may use only the API that both offer.
package meter

import (
	"time"

	"github.com/shardd/shardd/machine"
)

// Addition is the argument of Add. Its fields are not in the order of the alphabet, and its note needs
// escapes, so a build that puts arguments in a canonical form sees other bytes than one that does not.
type Addition struct {
	Note string `json:"note"`
	By   int64  `json:"by"`
}

// Reading is all that a key holds.
type Reading struct {
	// Count is the sum of the additions.
	Count int64 `json:"count"`
	// Armed counts the settings of the key's timer, and Fired the runs of its handler.
	Armed int64 `json:"armed"`
	Fired int64 `json:"fired"`
}

var (
	// Machine counts commands and timers, so that one that is lost or repeated shows.
	Machine = machine.New("meter")

	reading = machine.NewValue[Reading](Machine, "reading")
	alarm   = machine.NewTimer(Machine, "alarm", func(tx *machine.Tx) error {
		r := reading.Get(tx)
		r.Fired++
		reading.Set(tx, r)
		return nil
	})
)

// Add returns the new count.
var Add = machine.NewCommand(Machine, "add", func(tx *machine.Tx, a Addition) (int64, error) {
	r := reading.Get(tx)
	r.Count += a.By
	reading.Set(tx, r)
	return r.Count, nil
})

// Arm sets the key's timer to fire in so many milliseconds.
var Arm = machine.NewCommand(Machine, "arm", func(tx *machine.Tx, milliseconds int64) (struct{}, error) {
	r := reading.Get(tx)
	r.Armed++
	reading.Set(tx, r)
	alarm.Set(tx, tx.Now().Add(time.Duration(milliseconds)*time.Millisecond))
	return struct{}{}, nil
})

// Read returns the key's Reading.
var Read = machine.NewQuery(Machine, "read", func(v *machine.View, _ struct{}) (Reading, error) {
	return reading.Get(v), nil
})
