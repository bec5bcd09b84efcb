package memory

import (
	"math"
	"reflect"
	"strings"
	"testing"
)

// held is the most that the shares hold together while a node runs.
func held(s Shares) int {
	clients := s.Intake + s.Parcels + s.Receipts + s.Calls + s.Bodies + s.Watches + s.Connections*(connectionBytes+s.SocketBuffer)
	replicas := s.Deltas + s.Backlog + s.Entries + s.Outgoing + s.Incoming + s.Dirty + s.ReadCache + s.Records + s.Timers
	return s.StateDB.most() + s.LogDB.most() + clients + replicas
}

func TestSharesFitInTheirBudget(t *testing.T) {
	for budget := int64(Least); budget < 1<<42; budget += budget / 7 {
		s := Divide(budget)
		if limit := s.GoLimit(1, false); int64(held(s)) > limit || limit+programBytes >= budget {
			t.Errorf("of %d bytes, the shares hold %d and Go's limit is %d", budget, held(s), limit)
		}
		if outside := s.GoLimit(1, false) - s.GoLimit(1, true); outside < int64(s.StateDB.Cache+s.LogDB.Unflushed) {
			t.Errorf("of %d bytes, a build with cgo leaves Pebble only %d", budget, outside)
		}
		for field, value := range reflect.ValueOf(s).Fields() {
			if value.IsZero() {
				t.Errorf("of %d bytes, %s gets nothing", budget, field.Name)
			}
		}
	}
}

func TestALargeBudgetIsNotASizeToFill(t *testing.T) {
	huge, want := Divide(math.MaxInt64), Ample()
	want.Total, want.Connections, want.Records, want.Timers = huge.Total, huge.Connections, huge.Records, huge.Timers
	want.Appliers = huge.Appliers
	if huge != want {
		t.Errorf("the shares grow past\n%+v to\n%+v", want, huge)
	}
}

func TestDefault(t *testing.T) {
	for _, c := range []struct{ container, host, want int64 }{
		{container: 5 * gib, host: 64 * gib, want: 4 * gib},
		{container: 5 * gib, want: 4 * gib},
		{host: 64 * gib, want: 32 * gib},
		{container: 128 * gib, host: 64 * gib, want: 32 * gib},
		{container: 100 * mib, host: 64 * gib, want: Least},
		{want: ample},
	} {
		if got := Default(c.container, c.host); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestTooSmallABudgetIsRefusedNamingTheLeast(t *testing.T) {
	for nodes, least := range map[int]string{1: "256MiB", 3: "768MiB"} {
		enough := int64(nodes) * Least
		if err := Check(enough-1, nodes); err == nil || !strings.Contains(err.Error(), least) {
			t.Errorf("%d nodes: got %v", nodes, err)
		}
		if err := Check(enough, nodes); err != nil {
			t.Error(err)
		}
	}
}
