package serial

import (
	"strings"
	"testing"
	"time"
)

func read(key string, version int, writer ID) Access  { return Access{key, version, writer, false} }
func write(key string, version int, writer ID) Access { return Access{key, version, writer, true} }

func op(id ID, start, end time.Duration, outcome Outcome, accesses ...Access) *Op {
	return &Op{id, start, end, outcome, accesses}
}

func TestCheck(t *testing.T) {
	both := func(outcome Outcome) *Op { return op(1, 0, 10, outcome, write("a", 0, 0), write("b", 0, 0)) }
	for name, c := range map[string]struct {
		history []*Op
		fault   string
	}{
		"reads on either side of a write": {[]*Op{
			both(Applied), op(2, 1, 9, Applied, read("a", 0, 0), read("b", 0, 0)), op(3, 1, 9, Applied, read("a", 1, 1), read("b", 1, 1)),
		}, ""},
		"an unknown outcome that shows late": {[]*Op{
			both(Unknown), op(2, 11, 12, Applied, read("a", 0, 0)), op(3, 13, 14, Applied, read("b", 1, 1)),
		}, ""},
		"a torn read":         {[]*Op{both(Applied), op(2, 1, 9, Applied, read("a", 1, 1), read("b", 0, 0))}, "no order"},
		"a torn unknown":      {[]*Op{both(Unknown), op(2, 11, 12, Applied, read("a", 1, 1), read("b", 0, 0))}, "no order"},
		"a stale read":        {[]*Op{both(Applied), op(2, 11, 12, Applied, read("b", 0, 0))}, "no order"},
		"plain reads go back": {[]*Op{both(Applied), op(2, 1, 2, Applied, read("a", 1, 1)), op(3, 3, 4, Applied, read("b", 0, 0))}, "no order"},
		"a dirty read":        {[]*Op{both(NotApplied), op(2, 1, 9, Applied, read("a", 1, 1))}, "not applied"},
		"a lost update":       {[]*Op{both(Applied), op(2, 1, 9, Applied, write("a", 0, 0))}, "two writers"},
		"a repeated write":    {[]*Op{both(Applied), op(2, 11, 12, Applied, read("a", 2, 1))}, "twice"},
		"write skew": {[]*Op{
			op(1, 0, 10, Applied, read("a", 0, 0), write("b", 0, 0)), op(2, 0, 10, Applied, write("a", 0, 0), read("b", 0, 0)),
		}, "no order"},
	} {
		err := Check(c.history)
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v, want %q", name, err, c.fault)
		}
	}
}
