package processes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/testkit/proctest/wallet"
)

func TestReplicasAreEqualWhateverAHandlerDoes(t *testing.T) {
	r, space := startWallets(t, 3)
	for i, zone := range []string{"UTC", "Asia/Tokyo", "America/Lima"} {
		t.Setenv("TZ", zone)
		r.giveBuild("lucky", r.Nodes[i])
	}
	r.must(r.Settle(r.ctx))
	lucky, tickets := wallet.NewLucky(), map[string]string{}
	for _, n := range r.Nodes {
		r.leadWallets(n)
		ticket, err := lucky.Draw.Call(r.ctx, space, n.Name, 0)
		r.must(err)
		tickets[n.Name] = ticket
	}
	// Each node then applies its log again.
	r.giveBuild("lucky", r.Nodes...)
	for key, want := range tickets {
		if got, err := lucky.Ticket.Call(r.ctx, space, key, struct{}{}); err != nil || got != want {
			t.Errorf("key %s has %q, %v; its caller was told %q", key, got, err, want)
		}
	}
	r.must(r.Settle(r.ctx))
	_, err := r.NewInspector().Inspect(r.ctx)
	r.must(err)
}

func TestTimerWaitsForABuildThatHasItsHandler(t *testing.T) {
	r, space := startWallets(t, 1)
	r.giveBuild("lucky", r.Nodes...)
	lucky := wallet.NewLucky()
	first, err := lucky.Draw.Call(r.ctx, space, "k", 3*time.Second)
	r.must(err)

	r.giveBuild("plain", r.Nodes...)
	r.await("the status to name the timer", func() error {
		status, err := r.admin.Status(r.ctx)
		named := func(note string) bool { return strings.Contains(note, `timer "redraw" of key "k"`) }
		if err == nil && (!status.GetFull() || !slices.ContainsFunc(status.GetNotes(), named)) {
			return fmt.Errorf("it is %v", status)
		}
		return err
	})
	for _, key := range []string{"k", "other"} {
		_, err = lucky.Put.Call(r.ctx, space, key, wallet.Plain{Balance: 1})
		r.must(err)
	}

	r.giveBuild("lucky", r.Nodes...)
	r.await("the timer to fire", func() error {
		ticket, err := lucky.Ticket.Call(r.ctx, space, "k", struct{}{})
		if err == nil && ticket == first {
			return errors.New("the ticket is the same")
		}
		return err
	})
}
