//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/tests/upgrade/meter"
)

// controller is the controller's shard.
const controller = "1"

type shard struct {
	ID     json.Number
	Voters []string
}

// buildOf returns the build that a node runs.
func (r *rig) buildOf(n *proctest.Node) build {
	if n.Binary == r.old.meterd {
		return r.old
	}
	return r.new
}

// restart follows the runbook: it waits for full strength, and restarts one node with a build.
func (r *rig) restart(n *proctest.Node, b build) {
	r.t.Helper()
	r.step("restart %s with the %s build", n.Name, b.name)
	r.insist(r.old, "status", "--wait", "--full")
	r.must(n.Terminate(r.ctx))
	n.Binary = b.meterd
	r.must(n.Start(r.ctx))
	r.must(r.Settle(r.ctx))
}

// lead gives a node the leadership of the controller, and of every shard that it holds.
func (r *rig) lead(n *proctest.Node) {
	r.t.Helper()
	r.insist(r.old, "transfer", controller, "--to", n.Name)
	for _, s := range ask[[]shard](r, r.old, "shards") {
		if slices.Contains(s.Voters, n.Name) {
			r.insist(r.old, "transfer", s.ID.String(), "--to", n.Name)
		}
	}
}

// reshape splits and merges a shard, sends a node a snapshot, and makes a space. It
// uses the shardctl of the build that the node does not run.
func (r *rig) reshape(n *proctest.Node) {
	r.t.Helper()
	b := r.old
	if r.buildOf(n) == r.old {
		b = r.new
	}
	shards := func(space string) []shard { return ask[[]shard](r, b, "shards", space) }
	first := shards(meter.Space)[0].ID.String()
	reach := func(count int, args ...string) {
		r.await(args[0], func() error {
			if len(shards(meter.Space)) == count {
				return nil
			}
			_, err := r.try(b, args...)
			return err
		})
	}
	reach(3, "split", first, "--at", "c")
	reach(2, "merge", first)
	r.insist(b, "move", shards(roamingSpace)[0].ID.String(), "--replicas", n.Name)

	space := fmt.Sprint("made-", len(ask[[]struct{}](r, b, "space", "list")))
	r.insist(b, "space", "create", space, "--replicas", "3")
	r.expect("1", b, "incr", space, "key")
}

// verify fails the test unless every shard's replicas hold the same data. It asks again while the
// result is incomplete, as it is when a stall keeps a replica from answering in time.
func (r *rig) verify(b build) {
	r.t.Helper()
	r.must(r.Settle(r.ctx))
	r.await("the replicas to be compared", func() error {
		out, err := r.try(b, "verify", "-o", "json")
		var shards []struct{ Result string }
		if json.Unmarshal([]byte(out), &shards) != nil || len(shards) == 0 {
			return fmt.Errorf("verify printed %q: %w", out, err)
		}
		for _, s := range shards {
			if s.Result == "differs" {
				r.t.Fatalf("replicas differ: %v\n%s", err, out)
			}
		}
		return err
	})
}

// version is what status says of the cluster version.
type version struct {
	Number int  `json:"cluster_version"`
	Held   bool `json:"cluster_version_held"`
}

func (r *rig) expectVersion(want version) {
	r.t.Helper()
	if got := ask[version](r, r.new, "status"); got != want {
		r.t.Fatalf("the cluster version is %+v, want %+v", got, want)
	}
}

// logged is what a keyed shard's entries hold.
type logged string

const (
	commands logged = "commands"
	effects  logged = "effects"
)

// expectLogged waits until the meter's shards have entries of the load in their logs, all in one form.
func (r *rig) expectLogged(want logged) {
	r.t.Helper()
	r.await(fmt.Sprint("the logs to hold ", want), func() error {
		var forms []logged
		for _, s := range ask[[]shard](r, r.new, "shards", meter.Space) {
			out := r.run(r.new, "log", s.ID.String(), "--limit", "3")
			if strings.Contains(out, `write "`) {
				forms = append(forms, effects)
			} else if strings.Contains(out, " bytes)") {
				forms = append(forms, commands)
			}
		}
		if !slices.Equal(slices.Compact(forms), []logged{want}) {
			return fmt.Errorf("they hold %v", forms)
		}
		return nil
	})
}
