package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The amounts of an account's first three deposits.
const first, second, third = 1, 4, 16

func made(start, end time.Duration, amount int64, o outcome, balance int64) call {
	return call{start: start, end: end, amount: amount, outcome: o, balance: balance}
}

func auditOf(balances map[string]int64) audit { return audit{balances: balances, start: 100, end: 101} }

func TestCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	deposited := made(1, 2, first, acknowledged, first)
	for name, test := range map[string]struct {
		calls []call
		final int64
		want  string
	}{
		"overlapping calls in either order": {[]call{made(1, 4, first, acknowledged, first+second), made(2, 3, second, acknowledged, second)}, first + second, ""},
		"unknown and absent":                {[]call{deposited, made(3, 4, second, unknown, 0)}, first, ""},
		"unknown and applied late":          {[]call{made(1, 2, first, unknown, 0), made(3, 4, 0, acknowledged, 0)}, first, ""},
		"refused and absent":                {[]call{deposited, made(3, 4, second, notApplied, 0), made(5, 6, 0, notApplied, 0)}, first, ""},

		"lost":                     {[]call{deposited}, 0, "deposit [0] was acknowledged, and is lost"},
		"applied twice":            {[]call{deposited}, 2 * first, "deposit [0] was applied 2 times"},
		"unknown and twice":        {[]call{deposited, made(3, 4, second, unknown, 0)}, first + 2*second, "deposit [1] was applied 2 times"},
		"refused but applied":      {[]call{deposited, made(3, 4, second, notApplied, 0)}, first + second, "told that it was not"},
		"stale read":               {[]call{deposited, made(3, 4, 0, acknowledged, 0)}, first, "not linearizable"},
		"read of what was undone":  {[]call{made(1, 2, first, unknown, 0), made(3, 4, 0, acknowledged, first)}, 0, "not linearizable"},
		"deposit that nobody made": {[]call{deposited}, first + third, "not linearizable"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			err := ledger{}.reconcile([]*account{{key: "k", calls: test.calls}}, auditOf(map[string]int64{"k": test.final}), dir)
			if test.want == "" {
				if err != nil {
					t.Error(err)
				}
				return
			}
			drawing := filepath.Join(dir, "k.html")
			if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), drawing) {
				t.Fatalf("got %v, want %q and the name of the drawing", err, test.want)
			}
			if html, err := os.ReadFile(drawing); err != nil || !strings.Contains(string(html), "read: ") {
				t.Errorf("the drawing does not show the history: %v", err)
			}
		})
	}
}

func TestEarlierRoundsAreCheckedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		later map[string]int64
		ok    bool
	}{
		"unchanged":                  {map[string]int64{"k": first}, true},
		"an unknown deposit arrives": {map[string]int64{"k": first + second}, true},
		"it arrives twice":           {map[string]int64{"k": first + 2*second}, false},
		"a refused deposit arrives":  {map[string]int64{"k": first + third}, false},
		"the account is gone":        {map[string]int64{}, false},
		"another appears":            {map[string]int64{"k": first, "other": first}, false},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledger{}
			calls := []call{made(1, 2, first, acknowledged, first), made(3, 4, second, unknown, 0), made(5, 6, third, notApplied, 0)}
			if err := l.reconcile([]*account{{key: "k", calls: calls}}, auditOf(map[string]int64{"k": first}), t.TempDir()); err != nil {
				t.Fatal(err)
			}
			if err := l.reconcile(nil, auditOf(test.later), t.TempDir()); (err == nil) != test.ok {
				t.Errorf("got %v", err)
			}
		})
	}
}
