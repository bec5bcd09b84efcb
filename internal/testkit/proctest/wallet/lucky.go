package wallet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/shardd/shardd/machine"
)

// Lucky is the plain build, with handlers that do something else each time that they run.
type Lucky struct {
	Build[Plain]
	// Draw stores a ticket and returns it. It has a timer draw another after the given time, unless that is zero.
	Draw   *machine.Command[time.Duration, string]
	Ticket *machine.Query[struct{}, string]
}

// NewLucky returns that build.
func NewLucky() Lucky {
	l := Lucky{Build: New[Plain]()}
	ticket := machine.NewValue[string](l.Machine, "ticket")
	draw := func(tx *machine.Tx) error {
		text := fmt.Sprintln(time.Now().Local(), rand.Float64(), os.Getpid())
		for name := range map[string]bool{"a": true, "b": true, "c": true} {
			text += name
		}
		ticket.Set(tx, text)
		return nil
	}
	redraw := machine.NewTimer(l.Machine, "redraw", draw)
	l.Draw = machine.NewCommand(l.Machine, "draw", func(tx *machine.Tx, again time.Duration) (string, error) {
		if again != 0 {
			redraw.Set(tx, tx.Now().Add(again))
		}
		err := draw(tx)
		return ticket.Get(tx), err
	})
	l.Ticket = machine.NewQuery(l.Machine, "ticket", func(v *machine.View, _ struct{}) (string, error) { return ticket.Get(v), nil })
	return l
}
