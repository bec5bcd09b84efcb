package chaos

import (
	"fmt"

	"github.com/shardd/shardd/tests/chaos/books"
)

// balanceSheet is every account of the bank, as of one moment.
type balanceSheet map[books.Name]books.Account

// check returns an error unless the sheet has what must hold at every moment, whatever is under way.
func (s balanceSheet) check() error {
	cash, postponed, matured := 0, 0, 0
	for name, a := range s {
		if a.Broken != "" {
			return fmt.Errorf("account %v: %s", name, a.Broken)
		}
		if a.Refunded > a.Bounced {
			return fmt.Errorf("account %v has had %d refunds for %d payments that bounce", name, a.Refunded, a.Bounced)
		}
		for from, sender := range s {
			if sent, got := sender.Sent[name.String()], a.Got[from.String()]; got > sent {
				return fmt.Errorf("account %v has got %d payments from %v, which has sent %d", name, got, from, sent)
			}
		}
		cash += a.Cash
		postponed += a.Postponed
		matured += a.Matured
	}
	if matured > postponed {
		return fmt.Errorf("%d delayed payments have arrived, and %d were sent", matured, postponed)
	}
	if cash != 0 {
		return fmt.Errorf("the cash of all accounts adds up to %d", cash)
	}
	return nil
}

// checkSettled returns an error unless every payment has arrived or come back.
func (s balanceSheet) checkSettled() error {
	post, delayed := 0, 0
	for name, a := range s {
		if a.Refunded != a.Bounced {
			return fmt.Errorf("account %v has had %d refunds for %d payments that bounce", name, a.Refunded, a.Bounced)
		}
		for from, sender := range s {
			if sent, got := sender.Sent[name.String()], a.Got[from.String()]; got != sent {
				return fmt.Errorf("account %v has got %d payments from %v, which has sent %d", name, got, from, sent)
			}
		}
		post += a.Post
		delayed += a.Postponed - a.Matured
	}
	if post != 0 || delayed != 0 {
		return fmt.Errorf("the post of all accounts adds up to %d, and %d delayed payments have not arrived", post, delayed)
	}
	return nil
}

// messages counts the payments that have been sent.
func (s balanceSheet) messages() (count int) {
	for _, a := range s {
		count += a.Postponed + a.Bounced
		for _, sent := range a.Sent {
			count += sent
		}
	}
	return count
}
