package sim

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// reusedName goes from one space to the next, as the operator drops each and makes another.
const reusedName = "spare"

// opTicket hands out a key's next ticket.
const opTicket = "ticket"

// ticket says which space ran a command, and how many it had then run for the key.
type ticket struct {
	Space  base.SpaceID
	Key    string
	Number int
}

func addTickets(m *machine.Machine, o *oracle) {
	issued := machine.NewValue[int](m, "tickets")
	machine.NewCommand(m, opTicket, func(tx *machine.Tx, _ struct{}) (ticket, error) {
		number := issued.Get(tx) + 1
		issued.Set(tx, number)
		return ticket{o.running.Space.ID, tx.Key(), number}, nil
	})
}

// tickets accounts for every acknowledged write to the spaces of reusedName. Each must be in the space that
// had the name when its call began, or in a later one, and must last for as long as that space does.
type tickets struct {
	*world
	// first is the first space that gave a ticket, and newest the latest that any node has shown under the name.
	first, newest base.SpaceID
	// highest has the highest number that a client was given, under a ticket whose own number is zero.
	highest map[ticket]int
	given   map[ticket]bool
}

func newTickets(w *world) *tickets {
	return &tickets{world: w, highest: map[ticket]int{}, given: map[ticket]bool{}}
}

// draw has a client ask for a ticket, and checks the one that it gets.
func (t *tickets) draw(c *client, key string, patience time.Duration, then func(acknowledged bool)) {
	for _, n := range t.nodes {
		if n.life != nil {
			in, _ := n.life.host.Controller().Space(reusedName)
			t.newest = max(t.newest, in.ID)
		}
	}
	current := t.newest
	before := t.highest[ticket{Space: current, Key: key}]
	request := route.Request{
		Kind: route.Command, Space: reusedName, Machine: machineName, Operation: opTicket, Key: key, Argument: []byte("{}"),
	}
	c.call(request, patience, func(outcome route.Outcome) {
		if outcome.Err == nil {
			var got ticket
			t.must(json.Unmarshal(outcome.Result, &got))
			t.account(got, current, before)
		}
		then(outcome.Err == nil)
	})
}

// account takes a ticket whose call began when current had the name, and had given the key's tickets up to before.
func (t *tickets) account(got ticket, current base.SpaceID, before int) {
	switch {
	case got.Space < current:
		t.fail("space %d acknowledged a write to key %q after its name had gone to space %d", got.Space, got.Key, current)
	case t.given[got], got.Space == current && got.Number <= before:
		t.fail("an acknowledged write was lost, since %+v is not the key's first of that number", got)
	}
	of := ticket{Space: got.Space, Key: got.Key}
	t.given[got], t.highest[of] = true, max(t.highest[of], got.Number)
	t.first = cmp.Or(t.first, got.Space)
	if got.Space > t.first {
		t.reach(wroteToRemadeSpace)
	}
}

// startReuse has about one run in three write to a space that is dropped and made again all through the storm.
func (w *world) startReuse() *tickets {
	t := newTickets(w)
	if w.keys%3 == 1 {
		t.churn()
		for _, c := range w.clients {
			t.keepDrawing(c)
		}
	}
	return t
}

func (t *tickets) churn() {
	if !t.calm {
		t.operator.churnSpace()
		t.after(t.about(t.electionTimeout()), t.churn)
	}
}

func (t *tickets) keepDrawing(c *client) {
	if !t.calm {
		t.draw(c, keyName(t.rand.IntN(t.keys)), t.patience, func(bool) {
			t.after(t.about(t.think), func() { t.keepDrawing(c) })
		})
	}
}

// finish checks that the name is not held for ever, and that its last space has all that it acknowledged.
func (t *tickets) finish() {
	if len(t.given) == 0 {
		return
	}
	t.within("have a space under the name that was dropped", func() bool {
		if c := t.operator.leader(); c != nil {
			if _, exists := c.Space(reusedName); exists {
				return true
			}
		}
		t.operator.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.CreateSpace(&sharddpb.CreateSpaceRequest{RequestId: id, Name: reusedName, Machine: machineName}, reply)
		}, nil)
		return false
	})
	left := t.keys
	for i := range t.keys {
		var again func(acknowledged bool)
		again = func(acknowledged bool) {
			if acknowledged {
				left--
				return
			}
			t.after(t.about(t.think), func() { t.draw(t.clients[0], keyName(i), 10*t.electionTimeout(), again) })
		}
		again(false)
	}
	t.within("write every key of the space that was made again", func() bool { return left == 0 })
}
