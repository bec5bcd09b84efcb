package node

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// mail is a machine whose keys send each other texts.
type mail struct {
	*machine.Machine
	send *machine.Command[letter, bool]
	// setMood has a key wait with each text if it is "away", and fail with that text if it is "cross".
	setMood *machine.Command[string, bool]
	inbox   *machine.Query[struct{}, []string]
}

type letter struct{ Space, Key, Text string }

func newMail() mail {
	m := mail{Machine: machine.New("mail")}
	mood, texts := machine.NewValue[string](m.Machine, "mood"), machine.NewValue[[]string](m.Machine, "texts")
	receive := machine.NewCommand(m.Machine, "receive", func(tx *machine.Tx, text string) (bool, error) {
		switch mood.Get(tx) {
		case "away":
			return false, tx.Wait(time.Time{})
		case "cross":
			return false, errors.New(text)
		}
		texts.Set(tx, append(texts.Get(tx), text))
		return true, nil
	})
	m.send = machine.NewCommand(m.Machine, "send", func(tx *machine.Tx, l letter) (bool, error) {
		receive.Send(tx, l.Space, l.Key, l.Text)
		return true, nil
	})
	m.setMood = machine.NewCommand(m.Machine, "mood", func(tx *machine.Tx, to string) (bool, error) {
		mood.Set(tx, to)
		return true, nil
	})
	m.inbox = machine.NewQuery(m.Machine, "inbox", func(v *machine.View, _ struct{}) ([]string, error) { return texts.Get(v), nil })
	return m
}

// withMail gives a running cluster the spaces "from" and "to".
func (c *cluster) withMail() *cluster {
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "from", Machine: "mail"})
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "to", Machine: "mail"})
	return c
}

// awaitInbox waits until a key has as many texts as are wanted, and then compares them.
func (c *cluster) awaitInbox(m mail, space, key string, want ...string) {
	c.t.Helper()
	var got []string
	c.eventually("the texts arrive", func() bool {
		got = must(m.inbox.Call(c.ctx, c.nodes[0].Client().Space(space), key, struct{}{}))(c.t)
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		c.t.Fatalf("%s/%s has %q, want %q", space, key, got, want)
	}
}

func (c *cluster) awaitStuck(space string, count int) (stuck []*sharddpb.StuckMessage) {
	c.t.Helper()
	c.eventually("the messages are listed", func() bool {
		stuck = must(c.admin().Messages(c.ctx, space))(c.t).GetMessages()
		return len(stuck) == count
	})
	return stuck
}

func (c *cluster) notes() string {
	return strings.Join(must(c.admin().Status(c.ctx))(c.t).GetNotes(), "\n")
}

func TestAFailedMessageIsShownUntilItIsSettled(t *testing.T) {
	m := newMail()
	c := plan(t, 3, m.Machine)
	reader := c.secureHTTP().https(t, certs.Read)
	c.run().withMail()
	from, to := c.nodes[0].Client().Space("from"), c.nodes[0].Client().Space("to")
	const sender, text = "ann\xff", secret + " <b>\"%s\"\n\x1b[2J"
	must(m.setMood.Call(c.ctx, to, secret, "cross"))(t)
	must(m.send.Call(c.ctx, from, sender, letter{"to", secret, text}))(t)
	must(m.send.Call(c.ctx, from, sender, letter{"to", secret, "unwanted"}))(t)
	stuck := c.awaitStuck("", 2)
	c.awaitTotal(`shardd_messages{state="failed"}`, 2)
	c.eventually("status has a note", func() bool { return strings.Contains(c.notes(), "keeps 2 failed messages") })
	c.awaitFull()

	for i, query := range []string{"", "&space=from", "&space=to"} {
		var listed []view.Message
		reply := c.send(reader, i, "GET /v1/messages?timeout=50s"+query, "")
		if err := json.Unmarshal([]byte(strings.TrimPrefix(reply, "200 ")), &listed); err != nil || len(listed) != 2 {
			t.Fatalf("got %s", reply)
		}
		if got := listed[0]; got.ID != stuck[0].GetId() || got.State != "failed" || got.Why != text ||
			string(got.From.KeyBase64) != sender || got.To.String() != "to/"+secret {
			t.Errorf("got %s", reply)
		}
	}
	c.wantReply(c.send(reader, 0, "GET /v1/messages?timeout=50s&space=kv", ""), "200", " []\n")
	c.wantReply(c.send(reader, 0, "GET /v1/messages?timeout=50s&space=nowhere", ""), "404", "nowhere")

	must(m.setMood.Call(c.ctx, to, secret, ""))(t)
	wantError(t, c.admin().SettleMessage(c.ctx, &sharddpb.SettleMessageRequest{Id: stuck[0].GetId(), ToSpace: "from"}), "leave out --to")
	wantIs(t, c.admin().SettleMessage(c.ctx, &sharddpb.SettleMessageRequest{Id: stuck[1].GetId(), Discard: true}), nil)
	wantIs(t, c.admin().SettleMessage(c.ctx, &sharddpb.SettleMessageRequest{Id: stuck[0].GetId()}), nil)
	for _, settled := range stuck {
		wantError(t, c.admin().SettleMessage(c.ctx, &sharddpb.SettleMessageRequest{Id: settled.GetId()}), "there is no message")
	}
	c.awaitInbox(m, "to", secret, text)
	c.awaitStuck("", 0)
	c.awaitTotal(`shardd_messages{state="failed"}`, 0)
	c.eventually("the note goes", func() bool { return !strings.Contains(c.notes(), "message") })
	if c.log.has(secret) {
		t.Error("the log holds a message's key or text")
	}
}

func TestAnOverdueMessageIsShownAndCanBeDiscarded(t *testing.T) {
	m := newMail()
	c := plan(t, 1, m.Machine).timeout(briskTimeout).run().withMail()
	from, to := c.nodes[0].Client().Space("from"), c.nodes[0].Client().Space("to")
	must(m.setMood.Call(c.ctx, to, "bob", "away"))(t)
	must(m.send.Call(c.ctx, from, secret, letter{"to", "bob", "first"}))(t)
	must(m.send.Call(c.ctx, from, secret, letter{"to", "bob", "second"}))(t)
	c.awaitTotal(`shardd_messages{state="waiting"}`, 2)
	c.eventually("status has a note", func() bool { return strings.Contains(c.notes(), "overdue") })
	c.awaitFull()
	stuck := c.awaitStuck("to", 2)
	c.awaitTotal(`shardd_messages{state="overdue"}`, 2)
	if first := stuck[0]; first.GetFailed() || first.GetOperation() != "receive" || !strings.Contains(first.GetWhy(), "wait") {
		t.Errorf("got %v", first)
	}

	// It may still run if it is on its way, so only the second is sure to arrive.
	wantIs(t, c.admin().SettleMessage(c.ctx, &sharddpb.SettleMessageRequest{Id: stuck[0].GetId(), Discard: true}), nil)
	c.awaitTotal(`shardd_messages{state="waiting"}`, 1)
	must(m.setMood.Call(c.ctx, to, "bob", ""))(t)
	c.awaitTotal(`shardd_messages{state="waiting"}`, 0)
	if got := must(m.inbox.Call(c.ctx, to, "bob", struct{}{}))(t); !slices.Equal(got, []string{"second"}) && !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("bob has %q", got)
	}
	c.eventually("the note goes", func() bool { return !strings.Contains(c.notes(), "overdue") })
	if c.log.has(secret) {
		t.Error("the log holds a message's key")
	}
}
