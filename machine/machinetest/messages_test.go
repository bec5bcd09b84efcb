package machinetest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

func TestAMessageIsSentOnlyIfItsCommandSucceeds(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	from := m.Space("writers")
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "one"})
	_, err := post.Call(t.Context(), from, "ann", letter{Space: "home", To: "bob", Text: "rash", Regret: true})
	is(t, err, errRegret)
	for range 2 {
		_, err = post.Call(t.Context(), from, "ann", letter{Space: "home", To: "bob", Text: "two"}, machine.IdempotencyKey("once"))
		is(t, err, nil)
	}
	wantLetters(t, m.Space("home"), "bob", "one", "two")
	wantLetters(t, m.Space("work"), "bob")

	_, err = post.Call(t.Context(), from, "ann", letter{Space: "abroad"})
	says(t, err, `space "abroad", and there is none`)
	_, err = post.Call(t.Context(), from, "ann", letter{Space: ""})
	says(t, err, `served by machine "writer"`)
}

func TestADelayedMessageTakesItsPlaceWhenItIsDue(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	from, home := m.Space("writers"), m.Space("home")
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "last", Delay: 2 * time.Hour})
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "second", Delay: time.Hour})
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "third", Delay: time.Hour})
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "first", Delay: -time.Hour})
	m.Advance(time.Hour - time.Microsecond)
	wantLetters(t, home, "bob", "first")
	m.Advance(time.Microsecond)
	wantLetters(t, home, "bob", "first", "second", "third")
	m.Advance(time.Hour)
	wantLetters(t, home, "bob", "first", "second", "third", "last")
}

func TestAMessagesErrorGoesBackOrIsKept(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	from := m.Space("writers")
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "junk", Bounce: true})
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "bomb", Bounce: true})
	do(t, bounce, from, "ann", "called")
	wantBounces(t, from, "ann", "junk: refused", "bomb: panicked", "called: no cause")
	if stuck := m.Messages(); len(stuck) != 0 {
		t.Fatalf("messages that went back are kept: %+v", stuck)
	}

	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "junk"})
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "fine"})
	wantLetters(t, m.Space("home"), "bob", "fine")
	m.Advance(30 * 24 * time.Hour)
	want := machinetest.Message{
		Failed: true, FromSpace: "writers", FromKey: "ann", ToSpace: "home", ToKey: "bob", Operation: "receive", Why: "junk",
	}
	if got := m.Messages(); !slices.Equal(got, []machinetest.Message{want}) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAWaitingMessageHoldsUpOnlyItsPair(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	from, home := m.Space("writers"), m.Space("home")
	do(t, setShut, home, "bob", true)
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "one"})
	do(t, post, from, "ann", letter{Space: "home", To: "bob", Text: "two"})
	do(t, post, from, "ann", letter{Space: "home", To: "cat", Text: "three"})
	wantLetters(t, home, "cat", "three")
	m.Advance(time.Hour)
	wantLetters(t, home, "bob")
	if stuck := m.Messages(); len(stuck) == 0 || stuck[0].Failed || stuck[0].ToKey != "bob" || stuck[0].Why == "" {
		t.Errorf("got %+v, want an overdue message to bob, with its reason", stuck)
	}

	do(t, setShut, home, "bob", false)
	wantLetters(t, home, "bob", "one", "two")
	if stuck := m.Messages(); len(stuck) != 0 {
		t.Errorf("delivered messages are still listed: %+v", stuck)
	}
}

func TestATimerAndADeclaredCommandCanSend(t *testing.T) {
	m := machine.New("m")
	var ran []int
	countdown := machine.DeclareCommand[int, none](m, "countdown")
	countdown.Handle(func(tx *machine.Tx, n int) (none, error) {
		ran = append(ran, n)
		if n > 0 {
			countdown.Send(tx, "", tx.Key(), n-1, machine.Delay(time.Minute))
		}
		return none{}, nil
	})
	fuse := machine.NewTimer(m, "fuse", func(tx *machine.Tx) error {
		countdown.Send(tx, "", "rocket", 3)
		return nil
	})
	light := machine.NewCommand(m, "light", func(tx *machine.Tx, _ none) (none, error) {
		fuse.Set(tx, tx.Now().Add(time.Minute))
		return none{}, nil
	})
	space := machinetest.New(t, m)
	do(t, light, space, "pad", none{})
	space.Advance(3 * time.Minute)
	if !slices.Equal(ran, []int{3, 2, 1}) {
		t.Errorf("after three minutes the count is %v", ran)
	}
}
