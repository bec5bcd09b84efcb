package node

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// stuckLog blocks every write until it is closed.
type stuckLog chan struct{}

func (l stuckLog) Write(p []byte) (int, error) {
	<-l
	return len(p), nil
}

func TestNodesFailOverAndStopWhileTheirLoggerBlocks(t *testing.T) {
	stuck := make(stuckLog)
	c := plan(t, 3)
	t.Cleanup(func() { close(stuck) })
	for i := range c.configs {
		c.configs[i].Logger = slog.New(slog.NewTextHandler(stuck, nil))
	}
	c.run()
	leader := index(c.shard("kv").GetLeader())
	c.kill(leader)
	survivor := (leader + 1) % 3
	must(c.store(survivor).Put(c.ctx, "key", []byte("value")))(t)
	c.stop(survivor)
}

// secret is in every key, value and handler's text of the workload below.
const secret = "s3cr3t"

// mute is an FSM that cannot be read back, and says so indiscreetly.
type mute struct{}

func (*mute) Apply(machine.Entry, string) (bool, error) { return true, nil }
func (*mute) Query(string, struct{}) (bool, error)      { return true, nil }
func (*mute) Snapshot(io.Writer) error                  { return errors.New(secret) }
func (*mute) Restore(io.Reader) error                   { return errors.New(secret) }

// wayward is an FSM whose replicas each give another result.
type wayward struct {
	mute
	runs *atomic.Int64
}

func (w *wayward) Apply(_ machine.Entry, text string) (string, error) {
	return fmt.Sprint(text, w.runs.Add(1)), nil
}

// runIndiscreetWorkload returns a cluster that has had every reason to log the secret.
func runIndiscreetWorkload(t *testing.T, asked bool) *cluster {
	m := machine.New("leaky")
	value := machine.NewValue[string](m, "value")
	timer := machine.NewTimer(m, "timer", func(*machine.Tx) error { return errors.New(secret) })
	arm := machine.NewCommand(m, "arm", func(tx *machine.Tx, text string) (bool, error) {
		value.Set(tx, text)
		timer.Set(tx, tx.Now().Add(time.Millisecond))
		return true, nil
	})
	fail := machine.NewCommand(m, "fail", func(_ *machine.Tx, text string) (bool, error) { return false, errors.New(text) })
	crash := machine.NewCommand(m, "crash", func(_ *machine.Tx, text string) (bool, error) { panic(text) })
	var runs atomic.Int64
	differing := machine.NewFSM("differing", func() *wayward { return &wayward{runs: &runs} })

	c := plan(t, 3, m, differing.Machine, machine.NewFSM("mute", func() *mute { return new(mute) }).Machine)
	for i := range c.configs {
		c.configs[i].Logger = slog.New(slog.NewTextHandler(c.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		c.configs[i].HTTP = "127.0.0.1:0"
		c.configs[i].LogUserData = asked
	}
	c.run()
	admin := c.admin()
	for _, key := range []string{"a", "m", "z"} {
		must(c.store(0).Put(c.ctx, key+secret, []byte(secret), machine.IdempotencyKey(secret)))(t)
	}
	shard := c.shard("kv").GetId()
	c.finish(admin.Split(c.ctx, &sharddpb.SplitRequest{Shard: shard, At: []byte("m" + secret)}))
	c.finish(admin.Merge(c.ctx, &sharddpb.MergeRequest{Shard: shard}))
	must(admin.Backup(c.ctx, t.TempDir(), client.BackupOptions{}))(t)

	for _, path := range []string{"/" + secret, "/v1/spaces/kv/call/get?key=" + secret, "/v1/spaces/" + secret + "/call/" + secret} {
		request := must(http.NewRequestWithContext(c.ctx, http.MethodPost, "http://"+c.nodes[0].HTTPAddress()+path, strings.NewReader(secret)))(t)
		request.Close = true
		_ = must(http.DefaultClient.Do(request))(t).Body.Close()
	}

	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "mute", Machine: "mute"})
	big := []byte(`"` + strings.Repeat(secret, 100_000) + `"`)
	c.eventually("the FSM's Snapshot fails", func() bool {
		must(c.nodes[0].Client().Space("mute").CallJSON(c.ctx, secret, "apply", big))(t)
		return c.log.has("journal cannot be shortened")
	})

	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "leaky", Machine: "leaky"})
	space := c.nodes[0].Client().Space("leaky")
	_, err := fail.Call(c.ctx, space, secret, secret)
	wantError(t, err, secret)
	_, err = crash.Call(c.ctx, space, secret, secret)
	wantError(t, err, secret)
	must(arm.Call(c.ctx, space, secret, secret))(t)
	c.eventually("the timer fails", func() bool { return c.log.has("a timer's handler failed") })
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "differing", Machine: "differing"})
	must(differing.Apply.Call(c.ctx, c.nodes[0].Client().Space("differing"), secret, secret))(t)
	c.eventually("the replicas diverge", func() bool { return c.log.has("diverged") })
	return c
}

func TestLogsAndMetricsHoldNoKeysOrValues(t *testing.T) {
	c := runIndiscreetWorkload(t, false)
	for i := range c.nodes {
		for series := range c.scrape(i) {
			if strings.Contains(series, secret) {
				t.Errorf("a metric leaks: %s", series)
			}
		}
		c.kill(i)
	}
	for line := range strings.Lines(c.log.String()) {
		if strings.Contains(line, secret) || strings.Contains(line, fmt.Sprintf("%x", secret)) {
			t.Errorf("a line leaks: %s", line)
		}
	}
}

func TestLogsHoldKeysWhenAskedTo(t *testing.T) {
	c := runIndiscreetWorkload(t, true)
	for _, event := range []string{"operation is ending", "a timer's handler failed", "diverged"} {
		c.eventually(event+" is logged with its key", func() bool { return c.log.has(event, secret) })
	}
}
