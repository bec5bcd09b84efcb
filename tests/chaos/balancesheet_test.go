package chaos

import (
	"testing"

	"github.com/shardd/shardd/tests/chaos/books"
)

func TestBalanceSheetTellsWrongFromUnsettled(t *testing.T) {
	a, b := books.Name{Space: "s", Key: "a"}, books.Name{Space: "s", Key: "b"}
	toB, fromA := map[string]int{b.String(): 1}, map[string]int{a.String(): 1}
	for name, c := range map[string]struct {
		sheet          balanceSheet
		right, settled bool
	}{
		"at rest":                 {balanceSheet{a: {Cash: 1, Post: -2, Sent: toB}, b: {Cash: -1, Post: 2, Got: fromA}}, true, true},
		"a payment under way":     {balanceSheet{a: {Sent: toB}, b: {}}, true, false},
		"a refund under way":      {balanceSheet{a: {Bounced: 1}}, true, false},
		"a payment not yet due":   {balanceSheet{a: {Postponed: 1}}, true, false},
		"post from nowhere":       {balanceSheet{a: {Post: 1}}, true, false},
		"half a transfer":         {balanceSheet{a: {Cash: 1}}, false, true},
		"a payment out of order":  {balanceSheet{a: {Broken: "out of order"}}, false, true},
		"a payment never sent":    {balanceSheet{a: {}, b: {Got: fromA}}, false, false},
		"a delayed payment twice": {balanceSheet{a: {Postponed: 1}, b: {Matured: 2}}, false, false},
		"a refund twice":          {balanceSheet{a: {Bounced: 1, Refunded: 2}}, false, false},
	} {
		if wrong, unsettled := c.sheet.check(), c.sheet.checkSettled(); (wrong == nil) != c.right || (unsettled == nil) != c.settled {
			t.Errorf("%s: check says %v, and checkSettled says %v", name, wrong, unsettled)
		}
	}
}
