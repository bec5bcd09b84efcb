// Package wallet is a machine in several builds of one version, for tests of clusters that mix them.
package wallet

import "github.com/shardd/shardd/machine"

// Name is the machine's, and Variable names the environment variable from which faultd takes the name of its build.
const (
	Name     = "wallet"
	Variable = "WALLET_BUILD"
)

// Plain is the first build's struct, which is stored and is also its argument and result.
type Plain struct{ Balance int32 }

// Noted is that of a build which widens the balance, and adds a note.
type Noted struct {
	Balance int64
	Note    string
}

// Renamed is that of a build which has another name for the balance.
type Renamed struct{ Amount int32 }

// Build is the machine as one release has it.
type Build[W any] struct {
	Machine *machine.Machine
	// Put stores its argument without reading what was there.
	Put *machine.Command[W, struct{}]
	Get *machine.Query[struct{}, W]
	// Has tells a purse that is absent from one that reads as zero.
	Has *machine.Query[struct{}, bool]
}

// New returns the build that stores a W.
func New[W any]() Build[W] {
	m := machine.New(Name)
	stored := machine.NewValue[W](m, "purse")
	return Build[W]{
		Machine: m,
		Put: machine.NewCommand(m, "put", func(tx *machine.Tx, w W) (struct{}, error) {
			stored.Set(tx, w)
			return struct{}{}, nil
		}),
		Get: machine.NewQuery(m, "get", func(v *machine.View, _ struct{}) (W, error) { return stored.Get(v), nil }),
		Has: machine.NewQuery(m, "has", func(v *machine.View, _ struct{}) (bool, error) {
			_, found := stored.Lookup(v)
			return found, nil
		}),
	}
}

// Builds returns the machines by the names that Variable takes.
func Builds() map[string]*machine.Machine {
	return map[string]*machine.Machine{
		"plain": New[Plain]().Machine, "noted": New[Noted]().Machine, "renamed": New[Renamed]().Machine, "lucky": NewLucky().Machine,
	}
}
