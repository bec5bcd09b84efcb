package chaos

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/testkit/proctest"
)

// A fault is injected into the nodes that are running, of which there are at least two, in a random
// order. It needs no undoing of its own, since Cluster.Restore ends them all.
type fault struct {
	name   string
	inject func(s scene) error
}

type scene struct {
	ctx     context.Context
	cluster *proctest.Cluster
	nodes   []*proctest.Node
}

func faults() []fault {
	return []fault{
		{"kill one", func(s scene) error { s.nodes[0].Kill(); return nil }},
		{"kill one for long", func(s scene) error { s.nodes[0].Kill(); return sleep(s.ctx, repairAfter+maxFault) }},
		{"kill all", func(s scene) error { s.cluster.KillAll(); return nil }},
		{"terminate one", func(s scene) error { return s.nodes[0].Terminate(s.ctx) }},
		{"pause one", func(s scene) error { s.nodes[0].Pause(); return nil }},
		{"isolate one", func(s scene) error { partition(s.nodes[:1], s.nodes[1:]); return nil }},
		{"cut in halves", func(s scene) error { partition(s.nodes[:len(s.nodes)/2], s.nodes[len(s.nodes)/2:]); return nil }},
		{"cut one link", func(s scene) error { partition(s.nodes[:1], s.nodes[1:2]); return nil }},
		{"mute one", func(s scene) error { cut(s.nodes[:1], s.nodes[1:]); return nil }},
		{"deafen one", func(s scene) error { cut(s.nodes[1:], s.nodes[:1]); return nil }},
		{"slow one", func(s scene) error {
			for _, to := range s.nodes[1:] {
				s.nodes[0].Delay(to, electionTimeout*3/4)
			}
			return nil
		}},
	}
}

// cut stops what one set of nodes sends to another.
func cut(from, to []*proctest.Node) {
	for _, a := range from {
		for _, b := range to {
			a.Cut(b)
		}
	}
}

func partition(a, b []*proctest.Node) {
	cut(a, b)
	cut(b, a)
}

const (
	// A fault lasts from too short a time for an election to long enough for two.
	minFault, maxFault = electionTimeout / 2, 3 * electionTimeout
	// maxCalm is short, so that the next fault often meets a cluster that is still recovering.
	maxCalm = electionTimeout
	// One fault in overlapEvery is left in place under the next.
	overlapEvery = 4
)

// nemesis injects faults, one after another and now and then two at once.
type nemesis struct {
	cluster *proctest.Cluster
	builds  *builds
	random  *rand.Rand
	journal *log.Logger
	deck    deck[fault]
	// dealt counts the faults so far, by name.
	dealt map[string]int
}

// strike injects faults until the given time, and then ends them all.
func (n *nemesis) strike(ctx context.Context, until time.Time) error {
	for n.deck.owed > 0 || time.Now().Before(until) {
		next := n.deck.deal(n.random, faults)
		nodes := shuffled(n.random, n.running())
		n.journal.Printf("%s: %v", next.name, names(nodes))
		if err := next.inject(scene{ctx, n.cluster, nodes}); err != nil {
			return fmt.Errorf("%s: %w", next.name, err)
		}
		n.dealt[next.name]++
		if err := sleep(ctx, minFault+between(n.random, maxFault-minFault)); err != nil {
			return err
		}
		if n.random.IntN(overlapEvery) == 0 && len(n.running()) >= 2 {
			continue
		}
		if err := n.restore(ctx); err != nil {
			return err
		}
		if err := sleep(ctx, between(n.random, maxCalm)); err != nil {
			return err
		}
	}
	return n.restore(ctx)
}

// wipe gives a node an empty disk, and starts it under its old name. It first waits for every shard
// and the controller to be at full strength, so that it takes at most one copy of anything.
func (n *nemesis) wipe(ctx context.Context) error {
	if err := n.cluster.Settle(ctx); err != nil {
		return err
	}
	victim := shuffled(n.random, n.running())[0]
	n.journal.Printf("wipe one: %s", victim.Name)
	if err := victim.Wipe(); err != nil {
		return err
	}
	n.dealt["wipe one"]++
	return victim.Start(ctx)
}

func (n *nemesis) restore(ctx context.Context) error {
	n.journal.Print("restore")
	n.builds.mix(n.cluster.Nodes, n.random, n.journal)
	return n.cluster.Restore(ctx)
}

func (n *nemesis) running() []*proctest.Node {
	return slices.DeleteFunc(slices.Clone(n.cluster.Nodes), func(n *proctest.Node) bool { return n.State() != proctest.Running })
}

func names(nodes []*proctest.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
