package node

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestJSONCallsThatWaitGoOnWhenTheirNodeIsKilled(t *testing.T) {
	type none = struct{}
	m := machine.New("gate")
	opened, passed := machine.NewValue[bool](m, "opened"), machine.NewValue[int](m, "passed")
	open := machine.NewCommand(m, "open", func(tx *machine.Tx, _ none) (none, error) { opened.Set(tx, true); return none{}, nil })
	machine.NewCommand(m, "pass", func(tx *machine.Tx, by int) (int, error) {
		if !opened.Get(tx) {
			return 0, tx.Wait(time.Time{})
		}
		passed.Set(tx, passed.Get(tx)+by)
		return passed.Get(tx), nil
	})
	machine.NewQuery(m, "see", func(v *machine.View, _ none) (bool, error) {
		if !opened.Get(v) {
			return false, v.Wait(time.Time{})
		}
		return true, nil
	})
	c := plan(t, 3, m).run()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "gate", Machine: "gate"})
	c.awaitFull()
	leader := index(c.shard("gate").GetLeader())
	// A node that is stopped inside this process still says goodbye, so its connections are cut first.
	doomed := c.nodes[leader].Address()
	alive, sever := context.WithCancel(c.ctx)
	var sockets sync.WaitGroup
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		if address == doomed && alive.Err() != nil {
			return nil, alive.Err()
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil && address == doomed {
			sockets.Go(func() { <-alive.Done(); conn.Close() })
		}
		return conn, err
	}
	defer sever()
	caller := must(client.Dial(calling.WithLocal(c.ctx, &calling.Local{Dial: dial}), client.Config{Endpoints: []string{doomed}}))(t)
	defer caller.Close()
	space := caller.Space("gate")

	held := func() int { return int(c.total(`shardd_budget_used_bytes{budget="watches"}`)) }
	begin := func(ctx context.Context, op, arg, want string) <-chan error {
		before, ended := held(), make(chan error, 1)
		go func() {
			result, err := space.CallJSON(ctx, "k", op, []byte(arg))
			if err == nil && string(result) != want {
				t.Errorf("%s returned %s, want %s", op, result, want)
			}
			ended <- err
		}()
		c.eventually(op+" waits", func() bool { return held() > before })
		return ended
	}
	impatient, giveUp := context.WithCancel(c.ctx)
	query, command, abandoned := begin(c.ctx, "see", "", "true"), begin(c.ctx, "pass", "5", "5"), begin(impatient, "see", "", "")
	sever()
	sockets.Wait()
	c.kill(leader)
	giveUp()
	if err := <-abandoned; !errors.Is(err, client.ErrNotApplied) {
		t.Errorf("a query that was given up on returned %v", err)
	}
	must(open.Call(c.ctx, space, "k", none{}))(t)
	if err := errors.Join(<-query, <-command); err != nil {
		t.Fatal(err)
	}
	if total := must(space.CallJSON(c.ctx, "k", "pass", []byte("0")))(t); string(total) != "5" {
		t.Errorf("the command added %s in all, want 5", total)
	}
}

func TestWatchesEndWithTheirClient(t *testing.T) {
	c := running(t, 1)
	held := func() bool { return c.total(`shardd_budget_used_bytes{budget="watches"}`) > 0 }
	watcher, ended := c.dial(0), make(chan error)
	go func() {
		_, err := watcher.Space("kv").CallJSON(c.ctx, "k", "watch", []byte("0"))
		ended <- err
	}()
	c.eventually("the watch is held", held)
	watcher.Close()
	if <-ended == nil {
		t.Error("the watch ended with no error")
	}
	c.eventually("the watch is let go", func() bool { return !held() })
}
