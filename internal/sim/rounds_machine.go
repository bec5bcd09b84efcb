package sim

import (
	"encoding/json"
	"time"

	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

// The operations of rounds. Each that waits returns once its round has opened, and learns of that in another way.
const (
	// opOpen opens a round, and opStir writes a field that nothing reads.
	opOpen = "open"
	opStir = "stir"
	// opTake is a command that uses up one of the round's tokens, which may be hidden for a while.
	opTake = "take"
	// opSit is a query that walks a table, and opGate one that reads a derived value.
	opSit  = "sit"
	opGate = "gate"
)

const (
	maxRoundWaiters = 6
	// roundSeats is few, so that some of a round's calls are equal and some are not.
	roundSeats = 3
)

type seat struct{ Round, Number int }

type opening struct {
	Round, Tokens int
	Delay         time.Duration
}

type stock struct {
	Round, Tokens int
	Visible       time.Time
}

func roundCall[A seat | opening | int](kind route.Kind, op string, argument A) route.Request {
	request := errand(kind, op, roundsKey, 0)
	request.Argument, _ = json.Marshal(argument) // These types always encode.
	return request
}

func addRounds(m *machine.Machine) {
	stocked, stirred := machine.NewValue[stock](m, "stock"), machine.NewValue[int](m, "stirred")
	seats := machine.NewTable[int, int](m, "seats")
	opened := machine.NewDerived(m, "opened", func(v *machine.View) int { return stocked.Get(v).Round })

	machine.NewCommand(m, opOpen, func(tx *machine.Tx, o opening) (int, error) {
		if o.Round <= stocked.Get(tx).Round {
			return 0, nil
		}
		stocked.Set(tx, stock{Round: o.Round, Tokens: o.Tokens, Visible: tx.Now().Add(o.Delay)})
		for number := range roundSeats {
			seats.Set(tx, number, o.Round)
		}
		return 0, nil
	})
	machine.NewCommand(m, opStir, func(tx *machine.Tx, round int) (int, error) {
		stirred.Set(tx, round)
		return 0, nil
	})
	machine.NewCommand(m, opTake, func(tx *machine.Tx, at seat) (int, error) {
		s := stocked.Get(tx)
		switch {
		case s.Round > at.Round:
			return 0, nil
		case s.Round < at.Round || s.Tokens == 0:
			return 0, tx.Wait(time.Time{})
		case s.Visible.After(tx.Now()):
			return 0, tx.Wait(s.Visible)
		}
		s.Tokens--
		stocked.Set(tx, s)
		return s.Tokens, nil
	})
	machine.NewQuery(m, opSit, func(v *machine.View, at seat) (int, error) {
		rows := seats.AscendFrom(v, at.Number)
		if at.Round%2 == 0 {
			rows = seats.DescendFrom(v, at.Number)
		}
		for _, round := range rows {
			if round >= at.Round {
				return round, nil
			}
			break
		}
		return 0, v.Wait(time.Time{})
	})
	machine.NewQuery(m, opGate, func(v *machine.View, at seat) (int, error) {
		if opened.Get(v) < at.Round {
			return 0, v.Wait(time.Time{})
		}
		return 0, nil
	})
}
