package sim

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim/serial"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// books is the bank as a backup has it. It is worked out apart from the product's own way of resolving locks and
// delivering messages.
type books struct {
	accounts map[base.Address]account
	// marks has how far each receiver has run each sender's messages.
	marks map[[2]base.Address]uint64
	// underWay has the messages that have neither failed nor left their sender. One that has no number yet has not run.
	underWay []posted
	failed   int
	// unsettled names what a bank at rest would not have.
	unsettled []string
}

type posted struct {
	from   base.Address
	number uint64
	*pb.Message
}

func (w *world) readBooks(a *archive) *books {
	b := &books{accounts: map[base.Address]account{}, marks: map[[2]base.Address]uint64{}}
	for _, saved := range a.spaces {
		for _, part := range saved.GetParts() {
			w.readPart(b, base.SpaceID(saved.GetBlueprint().GetSpace().GetId()), a.data[part])
		}
	}
	return b
}

func (w *world) readPart(b *books, space base.SpaceID, batch *sharddpb.Batch) {
	for _, k := range batch.GetKeys() {
		for _, f := range k.GetFields() {
			if string(f.GetName()) == accountField {
				b.accounts[base.Address{Space: space, Key: string(k.GetKey())}] = w.accountIn(f.GetValue())
			}
		}
	}
	committed := false
	for kind, r := range wire.KeyRecordsOf(batch) {
		at, name, value := base.Address{Space: space, Key: string(r.GetKey())}, string(r.GetName()), r.GetValue()
		number, waits := wire.WaitingNumber(name)
		_, failed := wire.FailedNumber(name)
		settled := false
		switch {
		case kind == wire.MessageMark:
			var mark pb.Mark
			w.must(mark.UnmarshalVT(value))
			from, _ := wire.PairOf(name)
			b.marks[[2]base.Address{from, at}], settled = mark.GetThrough(), base.Time(r.GetTime()) != wire.Forever
		case kind == wire.DelayedMessage || kind == wire.OutboxRecord && waits:
			w.notePosted(b, at, uint64(number), value)
		case kind == wire.OutboxRecord && failed:
			b.failed, settled = b.failed+1, true
		case kind == wire.LockRecord:
			if name == wire.LockName {
				lock, intent, err := wire.DecodeLock(value)
				w.must(err)
				committed, value = lock.Decision == wire.Committed, intent
			}
			if committed {
				w.readIntent(b, at, value)
			}
		default:
			settled = kind != wire.OutboxRecord && name != "promise"
		}
		if !settled {
			b.unsettled = append(b.unsettled, fmt.Sprintf("%s %q of key %q", kind.Noun, name, at.Key))
		}
	}
}

func (w *world) readIntent(b *books, at base.Address, intent []byte) {
	var effect wire.Effect
	for effects := wire.ReadEffects(intent); effects.Next(&effect); {
		if effect.Kind == wire.SetField {
			b.accounts[at] = w.accountIn(effect.Value)
		} else if effect.Kind == wire.PutKeyRecord && effect.Record == wire.OutboxRecord {
			w.notePosted(b, at, 0, effect.Value)
		}
	}
}

func (w *world) notePosted(b *books, from base.Address, number uint64, encoded []byte) {
	p := posted{from, number, new(pb.Message)}
	w.must(p.UnmarshalVT(encoded))
	b.underWay = append(b.underWay, p)
}

// checkBooks fails unless a backup's money adds up, with the messages that have yet to run.
func (w *world) checkBooks(b *books) {
	cash, post, doomed := 0, 0, 0
	for _, a := range b.accounts {
		cash, post, doomed = cash+a.Cash, post+a.Post, doomed+a.Doomed
		if a.Broken != "" {
			w.fail("%s", a.Broken)
		}
	}
	for _, m := range b.underWay {
		if m.number != 0 && m.number <= b.marks[[2]base.Address{m.from, wire.AddressOf(m.GetTo())}] {
			continue
		}
		var p payment
		w.must(json.Unmarshal(m.GetArgument(), &p))
		post += p.Amount
		if p.Fails && p.Amount == 0 {
			doomed--
		}
	}
	if cash != 0 || post != 0 || doomed != b.failed {
		w.fail("a backup has %d in cash and %d in post, and %d failed messages for %d that had to fail", cash, post, b.failed, doomed)
	}
}

// closeBank checks that every contender finishes, that nothing is left under way, and that the books and the history are right.
func (w *world) closeBank() {
	if len(w.bank.accounts) == 0 {
		return
	}
	w.within("finish the tellers' last calls", func() bool { return w.bank.working == 0 })
	left := len(w.bank.accounts)
	for _, name := range w.bank.accounts {
		w.clients[0].persist(bankCall(name, opShut, false), func(account) { left-- })
	}
	w.within("open every account", func() bool { return left == 0 })
	w.contend()
	w.within("settle every message and lock", w.atRest)
	b := w.readBooks(w.backUp())
	w.checkBooks(b)
	if len(b.unsettled) > 0 {
		w.fail("the bank is at rest, and still has %q", b.unsettled)
	}
	w.readEveryAccount()
	w.must(serial.Check(w.bank.history))
}

// contend has transactions take the same accounts in different orders, beside plain calls, with no deadline.
func (w *world) contend() {
	const contenders = 3
	left := 2 * contenders
	for i := range contenders {
		var d deal
		for _, j := range w.rand.Perm(contenders) {
			d.steps = append(d.steps, dealStep{on: w.bank.accounts[j+1], move: &move{}})
		}
		c := w.clients[i%len(w.clients)]
		var try func(error)
		try = func(err error) {
			if err == nil {
				left--
			} else {
				w.after(w.about(w.think), func() { c.transact(d, forever, try) })
			}
		}
		try(errGivenUp)
		c.persist(bankCall(w.bank.accounts[1], opShut, false), func(account) { left-- })
	}
	w.within("let every contender finish", func() bool { return left == 0 })
}

// persist makes a call that can be repeated, until it has worked.
func (c *client) persist(request route.Request, then func(account)) {
	c.call(request, forever, func(outcome route.Outcome) {
		if outcome.Err == nil {
			then(c.accountIn(outcome.Result))
		} else {
			c.after(c.about(c.think), func() { c.persist(request, then) })
		}
	})
}

// atRest reports whether the bank's shards have leaders, with no lock, no outbox and no timer that could send.
func (w *world) atRest() bool {
	if !w.operator.idle() {
		return false
	}
	for _, n := range w.nodes {
		if slices.ContainsFunc(n.life.host.Census().Budgets, func(b base.Budget) bool { return (b.Name == "locks" || b.Name == "outboxes") && b.Used > 0 }) {
			return false
		}
	}
	return len(w.readBooks(w.backUp()).unsettled) == 0
}

// readEveryAccount ends the history with one operation that sees all of it.
func (w *world) readEveryAccount() {
	op, found := w.beginOp(), map[accountName]account{}
	for _, name := range w.bank.accounts {
		w.clients[0].persist(statementOf(name), func(a account) {
			found[name] = a
			saw(op, name, a, false)
		})
	}
	w.within("read every account", func() bool { return len(found) == len(w.bank.accounts) })
	w.endOp(op, nil)
	for _, from := range w.bank.accounts {
		if a := found[from]; a.Promised != a.Kept {
			w.fail("the timer of %q was set %d times, and fired %d times", from, a.Promised, a.Kept)
		}
		for _, to := range w.bank.accounts {
			if sent, got := found[from].Sent[to.String()], found[to].Got[from.String()]; sent != got {
				w.fail("%q has sent %d payments to %q, which has got %d", from, sent, to, got)
			}
		}
	}
}
