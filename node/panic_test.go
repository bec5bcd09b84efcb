package node

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

//go:noinline
func spill(pin int) { panic("text of a user's") }

func TestPanicIsLoggedOnceWithItsStackAndCounted(t *testing.T) {
	clumsy := machine.New("clumsy")
	trip := machine.NewCommand(clumsy, "trip", func(_ *machine.Tx, pin int) (int, error) { spill(pin); return 0, nil })
	c := plan(t, 1, clumsy).timeout(time.Minute)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "s", Machine: "clumsy"})
	for range 20 {
		if _, err := trip.Call(c.ctx, c.nodes[0].Client().Space("s"), "key of a user's", 0xabcdef); !errors.Is(err, machine.ErrPanicked) {
			t.Fatalf("the call ended with %v", err)
		}
	}
	c.awaitTotal("shardd_handler_panics_total", 20)
	c.eventually("the log has the stack", func() bool { return c.log.has("a handler panicked", "operation=trip", "node.spill", "panic_test.go") })
	if log := c.log.String(); strings.Count(log, "a handler panicked") != 1 || strings.Contains(log, "of a user's") || strings.Contains(log, "abcdef") {
		t.Errorf("the log is:\n%s", log)
	}
}
