package machinetest_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

// The tests of work across keys use two machines: writers post letters, and mailboxes keep them.
var (
	writers   = machine.New("writer")
	bounces   = machine.NewValue[[]string](writers, "bounces")
	errRegret = machine.NewError(writers, "second thoughts")

	mailboxes = machine.New("mailbox")
	received  = machine.NewValue[[]string](mailboxes, "received")
	shut      = machine.NewValue[bool](mailboxes, "shut")
	errJunk   = machine.NewError(mailboxes, "junk")
)

func postalSpaces() machinetest.Spaces {
	return machinetest.Spaces{"writers": writers, "home": mailboxes, "work": mailboxes}
}

type letter struct {
	Space, To, Text string
	Delay           time.Duration
	// Bounce asks for the letter back if it is refused, and Regret fails the command after it has sent the letter.
	Bounce, Regret bool
}

var post = machine.NewCommand(writers, "post", func(tx *machine.Tx, l letter) (none, error) {
	options := []machine.SendOption{machine.Delay(l.Delay)}
	if l.Bounce {
		options = append(options, machine.OnError(bounce))
	}
	receive.Send(tx, l.Space, l.To, l.Text, options...)
	if l.Regret {
		return none{}, errRegret
	}
	return none{}, nil
})

var bounce = machine.NewCommand(writers, "bounce", func(tx *machine.Tx, text string) (none, error) {
	why := "no cause"
	switch cause := tx.Cause(); {
	case errors.Is(cause, errJunk):
		why = "refused"
	case errors.Is(cause, machine.ErrPanicked):
		why = "panicked"
	case cause != nil:
		why = cause.Error()
	}
	bounces.Set(tx, append(bounces.Get(tx), text+": "+why))
	return none{}, nil
})

var bounced = machine.NewQuery(writers, "bounced", func(v *machine.View, _ none) ([]string, error) { return bounces.Get(v), nil })

// receive writes before it fails, so that a failure has something to undo.
var receive = machine.NewCommand(mailboxes, "receive", func(tx *machine.Tx, text string) (none, error) {
	received.Set(tx, append(received.Get(tx), text))
	switch {
	case shut.Get(tx):
		return none{}, tx.Wait(time.Time{})
	case text == "junk":
		return none{}, errJunk
	case text == "bomb":
		panic("the letter went off")
	}
	return none{}, nil
})

var setShut = machine.NewCommand(mailboxes, "shut", func(tx *machine.Tx, is bool) (none, error) {
	shut.Set(tx, is)
	return none{}, nil
})

// letters waits until the mailbox has at least count of them.
var letters = machine.NewQuery(mailboxes, "letters", func(v *machine.View, count int) ([]string, error) {
	if len(received.Get(v)) < count {
		return nil, v.Wait(time.Time{})
	}
	return received.Get(v), nil
})

func do[A, R any](t *testing.T, command *machine.Command[A, R], space machine.Caller, key string, arg A) {
	t.Helper()
	_, err := command.Call(t.Context(), space, key, arg)
	is(t, err, nil)
}

func wantLetters(t *testing.T, space machine.Caller, key string, want ...string) {
	t.Helper()
	if got, err := letters.Call(t.Context(), space, key, 0); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s has %q, %v; want %q", key, got, err, want)
	}
}

func wantBounces(t *testing.T, space machine.Caller, key string, want ...string) {
	t.Helper()
	if got, err := bounced.Call(t.Context(), space, key, none{}); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s got back %q, %v; want %q", key, got, err, want)
	}
}

func TestSimulatedSpacesShareMessagesAndTransactions(t *testing.T) {
	t.Setenv("MACHINETEST_SEEDS", cmp.Or(os.Getenv("MACHINETEST_SEEDS"), "1")) // One seed keeps the usual run short.
	machinetest.SimulateSpaces(t, postalSpaces(), func(t *testing.T, c *machinetest.Cluster) {
		from, home, work := c.Space("writers"), c.Space("home"), c.Space("work")
		do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "late", Delay: 24 * time.Hour})
		do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "junk", Bounce: true})
		do(t, post, from, "cat", letter{Space: "work", To: "bob", Text: "junk"})
		var sent []string
		for i := range 8 {
			c.Go(func() { copyToBoth(t, c, fmt.Sprint(i), i%2 == 0) })
			sent = append(sent, fmt.Sprint(i))
			do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: sent[i]})
		}
		c.Wait()
		c.Sleep(time.Hour)
		wantLetters(t, home, "bob", sent...)
		wantBounces(t, from, "ann", "junk: refused")

		// Both copies have the committed transactions, in one order.
		order, err := letters.Call(t.Context(), home, "copy", 0)
		if err != nil || !slices.Equal(slices.Sorted(slices.Values(order)), []string{"0", "2", "4", "6"}) {
			t.Fatalf("the copy at home has %q, %v", order, err)
		}
		wantLetters(t, work, "copy", order...)

		c.Sleep(24 * time.Hour)
		wantLetters(t, home, "bob", append(sent, "late")...)
		if stuck := c.Messages(); len(stuck) != 1 || !stuck[0].Failed || stuck[0].FromKey != "cat" || stuck[0].ToSpace != "work" {
			t.Errorf("the stuck messages are %+v, want only cat's", stuck)
		}
	})
}

// copyToBoth puts a text in two spaces from two goroutines of one transaction, which it then commits or fails.
func copyToBoth(t *testing.T, c *machinetest.Cluster, text string, commit bool) {
	want := error(errRegret)
	if commit {
		want = nil
	}
	is(t, c.Transact(t.Context(), func(tx machine.Txn) error {
		var atHome, atWork error
		c.Go(func() { _, atHome = receive.Call(t.Context(), tx.Space("home"), "copy", text) })
		c.Go(func() { _, atWork = receive.Call(t.Context(), tx.Space("work"), "copy", text) })
		c.Wait()
		return errors.Join(atHome, atWork, want)
	}), want)
}
