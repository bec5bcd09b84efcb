package chaos

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// checkTimeout bounds the search for an order of one account's calls. It is quick, since each balance
// names the deposits that came before it.
const checkTimeout = time.Minute

// check holds an account's history against its last call, a read that began after all others had
// ended. It draws a history that fails into dir.
func (a *account) check(final call, dir string) error {
	var broken error
	var history []porcupine.Operation
	for _, c := range append(slices.Clip(a.calls), final) {
		var times int64
		if c.amount != 0 {
			times = timesApplied(final.balance, c.amount)
			broken = errors.Join(broken, c.checkApplied(times))
		}
		if c.outcome != acknowledged {
			if times == 0 {
				continue
			}
			c.end = final.end // It took effect, at a time that nobody saw.
		}
		history = append(history, porcupine.Operation{ClientId: c.caller, Input: c, Call: int64(c.start), Return: int64(c.end)})
	}

	model := accountModel()
	result, info := porcupine.CheckOperationsVerbose(model, history, checkTimeout)
	switch result {
	case porcupine.Illegal:
		broken = errors.Join(broken, errors.New("its history is not linearizable"))
	case porcupine.Unknown:
		broken = errors.Join(broken, fmt.Errorf("no order for its history was found in %v", checkTimeout))
	}
	if broken == nil {
		return nil
	}
	drawing := filepath.Join(dir, a.key+".html")
	if err := porcupine.VisualizePath(model, info, drawing); err != nil {
		return fmt.Errorf("account %q: %w\nit cannot be drawn: %w", a.key, broken, err)
	}
	return fmt.Errorf("account %q: %w\nit is drawn in %s", a.key, broken, drawing)
}

func (c call) checkApplied(times int64) error {
	switch {
	case times > 1:
		return fmt.Errorf("deposit %s was applied %d times", depositNumbers(c.amount), times)
	case times == 0 && c.outcome == acknowledged:
		return fmt.Errorf("deposit %s was acknowledged, and is lost", depositNumbers(c.amount))
	case times == 1 && c.outcome == notApplied:
		return fmt.Errorf("deposit %s was applied, and its caller was told that it was not", depositNumbers(c.amount))
	}
	return nil
}

// accountModel has a balance as its state. A call is the input, and holds its own result.
func accountModel() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, input, _ any) (bool, any) {
			c := input.(call)
			balance := state.(int64) + c.amount
			return c.outcome != acknowledged || c.balance == balance, balance
		},
		DescribeState: func(state any) string { return depositNumbers(state.(int64)) },
		DescribeOperation: func(input, _ any) string {
			switch c := input.(call); {
			case c.amount == 0:
				return "read: " + depositNumbers(c.balance)
			case c.outcome == acknowledged:
				return fmt.Sprintf("deposit %s: %s", depositNumbers(c.amount), depositNumbers(c.balance))
			default:
				return fmt.Sprintf("deposit %s: failed", depositNumbers(c.amount))
			}
		},
	}
}
