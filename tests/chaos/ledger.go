package chaos

import (
	"fmt"
	"maps"
	"time"
)

// ledger is what is left of a space's checked accounts, by key.
type ledger map[string]closedAccount

type closedAccount struct {
	balance int64
	// pending is the sum of the deposits of unknown outcome that have not shown up, but still may.
	pending int64
}

// audit is all the balances in a space, as read between two times.
type audit struct {
	balances   map[string]int64
	start, end time.Duration
}

// reconcile checks the accounts of earlier rounds and those of this one, which it then closes.
func (l ledger) reconcile(accounts []*account, found audit, dir string) error {
	unexplained := maps.Clone(found.balances)
	for key, closed := range l {
		late := found.balances[key] - closed.balance
		if late&^closed.pending != 0 {
			return fmt.Errorf("account %q held deposits %s after an earlier round, and now holds %s",
				key, depositNumbers(closed.balance), depositNumbers(found.balances[key]))
		}
		l[key] = closedAccount{closed.balance + late, closed.pending - late}
		delete(unexplained, key)
	}
	for _, a := range accounts {
		closed := closedAccount{balance: found.balances[a.key]}
		if err := a.check(call{caller: callers, start: found.start, end: found.end, balance: closed.balance}, dir); err != nil {
			return err
		}
		for _, c := range a.calls {
			if c.outcome == unknown {
				closed.pending += c.amount &^ closed.balance
			}
		}
		l[a.key] = closed
		delete(unexplained, a.key)
	}
	for key := range unexplained {
		return fmt.Errorf("account %q exists, and nobody opened it", key)
	}
	return nil
}
