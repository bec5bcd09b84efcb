// Package ledger is a machine in two builds, for tests of upgrades. Version 1 keeps a balance.
// Version 2 also counts the deposits, and has a query for that count.
package ledger

import "github.com/shardd/shardd/machine"

// Variable names the environment variable from which faultd takes the version of its build.
const Variable = "LEDGER_VERSION"

// Build is the machine as one release has it.
type Build struct {
	Machine *machine.Machine
	// Deposit returns the new balance.
	Deposit *machine.Command[int64, int64]
	// Deposits is nil before version 2.
	Deposits *machine.Query[struct{}, int64]
}

// New returns the build of a version.
func New(version int) Build {
	b := Build{Machine: machine.New("ledger", machine.Version(version))}
	balance := machine.NewValue[int64](b.Machine, "balance")
	count := func(*machine.Tx) {}
	if version >= 2 {
		deposits := machine.NewValue[int64](b.Machine, "deposits")
		count = func(tx *machine.Tx) {
			if tx.Version() >= 2 {
				deposits.Set(tx, deposits.Get(tx)+1)
			}
		}
		b.Deposits = machine.NewQuery(b.Machine, "deposits", func(v *machine.View, _ struct{}) (int64, error) {
			return deposits.Get(v), nil
		}, machine.Since(2))
	}
	b.Deposit = machine.NewCommand(b.Machine, "deposit", func(tx *machine.Tx, amount int64) (int64, error) {
		count(tx)
		balance.Set(tx, balance.Get(tx)+amount)
		return balance.Get(tx), nil
	})
	return b
}
