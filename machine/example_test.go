package machine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

// A mailbox whose reader blocks until a timer has delivered the letter.
func Example() {
	m := machine.New("mail")
	posted, delivered := machine.NewValue[string](m, "posted"), machine.NewValue[string](m, "delivered")
	deliver := machine.NewTimer(m, "deliver", func(tx *machine.Tx) error {
		delivered.Set(tx, posted.Get(tx))
		return nil
	})
	post := machine.NewCommand(m, "post", func(tx *machine.Tx, letter string) (struct{}, error) {
		posted.Set(tx, letter)
		deliver.Set(tx, tx.Now().Add(time.Hour))
		return struct{}{}, nil
	})
	read := machine.NewQuery(m, "read", func(v *machine.View, _ struct{}) (string, error) {
		if letter, ok := delivered.Lookup(v); ok {
			return letter, nil
		}
		return "", v.Wait(time.Time{})
	})

	ctx, space := context.Background(), machinetest.New(new(testing.T), m) // or a client's Space
	if _, err := post.Call(ctx, space, "alice", "hello"); err != nil {
		panic(err)
	}
	go space.Advance(time.Hour)
	fmt.Println(read.Call(ctx, space, "alice", struct{}{}))
	// Output: hello <nil>
}

// Each key is a leaderboard, which a query reads from the top.
func ExampleTable() {
	m := machine.New("scores")
	holders := machine.NewTable[int, string](m, "holders")
	errTaken := machine.NewError(m, "the score is taken")
	type score struct {
		Player string
		Points int
	}
	record := machine.NewCommand(m, "record", func(tx *machine.Tx, s score) (struct{}, error) {
		if holder, ok := holders.Lookup(tx, s.Points); ok {
			return struct{}{}, errTaken.With(holder + " has it")
		}
		holders.Set(tx, s.Points, s.Player)
		return struct{}{}, nil
	})
	top := machine.NewQuery(m, "top", func(v *machine.View, n int) (best []score, _ error) {
		for points, player := range holders.Descend(v) {
			if len(best) >= n {
				break
			}
			best = append(best, score{player, points})
		}
		return best, nil
	})

	ctx, space := context.Background(), machinetest.New(new(testing.T), m)
	for _, s := range []score{{"alice", 90}, {"bob", 120}, {"carol", 7}, {"dave", 90}} {
		if _, err := record.Call(ctx, space, "pinball", s); errors.Is(err, errTaken) {
			fmt.Println(err)
		}
	}
	fmt.Println(top.Call(ctx, space, "pinball", 2))
	// Output:
	// the score is taken: alice has it
	// [{bob 120} {alice 90}] <nil>
}

// visitCounts is a StateMachine that counts for each key.
type visitCounts map[string]int

func (v visitCounts) Apply(e machine.Entry, by int) (int, error) {
	v[e.Key] += by
	return v[e.Key], nil
}

func (v visitCounts) Query(key string, _ struct{}) (int, error) { return v[key], nil }
func (v visitCounts) Snapshot(w io.Writer) error                { return json.NewEncoder(w).Encode(v) }
func (v visitCounts) Restore(r io.Reader) error                 { return json.NewDecoder(r).Decode(&v) }

// visitCounts is a map[string]int with the four methods of a StateMachine.
func ExampleNewFSM() {
	visits := machine.NewFSM("visits", func() visitCounts { return visitCounts{} })

	ctx, space := context.Background(), machinetest.New(new(testing.T), visits.Machine)
	fmt.Println(visits.Apply.Call(ctx, space, "home", 2))
	fmt.Println(visits.Apply.Call(ctx, space, "home", 3))
	fmt.Println(visits.Query.Call(ctx, space, "home", struct{}{}))
	// Output:
	// 2 <nil>
	// 5 <nil>
	// 5 <nil>
}
