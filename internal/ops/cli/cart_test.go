package cli_test

import (
	"strings"
	"time"

	"github.com/shardd/shardd/machine"
)

type cartLine struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

// cart returns a machine that has a value, a table, a timer and a delayed message.
func cart() *machine.Machine {
	m := machine.New("cart")
	count, lines := machine.NewValue[int](m, "count"), machine.NewTable[int, string](m, "lines")
	errNone := machine.NewError(m, "none was ordered")
	remind := machine.NewTimer(m, "remind", func(*machine.Tx) error { return nil })
	add := machine.NewCommand(m, "add", func(tx *machine.Tx, line cartLine) (int, error) {
		if line.Count == 0 {
			return 0, errNone
		}
		count.Set(tx, count.Get(tx)+1)
		lines.Set(tx, count.Get(tx), strings.Repeat(line.Item, line.Count))
		return count.Get(tx), nil
	})
	machine.NewCommand(m, "plan", func(tx *machine.Tx, at time.Time) (bool, error) {
		remind.Set(tx, at)
		add.Send(tx, "", "later", cartLine{"tea", 1}, machine.Delay(time.Hour))
		return true, nil
	})
	machine.NewQuery(m, "line", func(v *machine.View, number int) (string, error) {
		if item, ok := lines.Lookup(v, number); ok {
			return item, nil
		}
		return "", errNone
	})
	return m
}
