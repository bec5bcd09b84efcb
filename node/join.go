package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// greetTimeout bounds one round of hellos, and checkTimeout the one that holds up Start.
	greetTimeout = 2 * time.Second
	checkTimeout = 500 * time.Millisecond
	// An empty node asks this often. The founder also calls the nodes on its list, which ends their wait.
	joinInterval = 50 * time.Millisecond
	// It connects anew in one round of redialRounds, since a load balancer may have led it to another empty
	// node, or to itself. The round is random, so that nodes do not fall in step with the balancer's turns.
	redialRounds = 5
	// Nodes never start at the same moment, so silence is reported only after this many election timeouts.
	quietElections = 5
	// A member goes on asking, ever less often, in case its peers come back where only the list knows.
	minRejoinInterval = 250 * time.Millisecond
	maxRejoinInterval = 10 * time.Second
)

// joiner finds the node's cluster through its Join list, or founds one when asked to.
type joiner struct {
	node  *Node
	hurry waiting.Signal
	// initTurn is held by the one Init that may run at a time.
	initTurn chan struct{}
	founding atomic.Bool

	// These belong to run, and before it to checkList. They keep a lasting problem to one line of log.
	foreign      map[string]base.ClusterID
	silent       map[string]bool
	lastConflict string
	// loopSettled is set once reportLoop has looked at the list.
	loopSettled bool
}

func newJoiner(n *Node) *joiner {
	return &joiner{node: n, hurry: waiting.NewSignal(), initTurn: make(chan struct{}, 1), foreign: map[string]base.ClusterID{}, silent: map[string]bool{}}
}

// Hurry cuts short an empty node's wait before its next round.
func (j *joiner) Hurry() { j.hurry.Raise() }

func (j *joiner) greeter() *peer.Greeter { return peer.NewGreeter(j.node.self, j.node.config.Join) }

func greet(ctx context.Context, greeter *peer.Greeter, own base.ClusterID) []peer.Greeting {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	return greeter.Greet(ctx, own)
}

func (j *joiner) isSelf(g peer.Greeting) bool {
	return g.Node.GetId() == j.node.self.Node.GetId() || g.Address == j.node.Address()
}

// run asks the list until the node stops.
func (j *joiner) run() {
	if len(j.node.config.Join) == 0 {
		return
	}
	ctx, greeter := j.node.running, j.greeter()
	defer greeter.Close()
	complainAt := time.Now().Add(quietElections * j.node.config.ElectionTimeout)
	for j.node.disk.Identity().Cluster.IsZero() {
		greetings := greet(ctx, greeter, base.ClusterID{})
		if time.Now().After(complainAt) && ctx.Err() == nil {
			j.reportSilent(greetings)
			j.reportLoop(greetings)
		}
		if _, err := j.adopt(greetings); err != nil && ctx.Err() == nil && err.Error() != j.lastConflict {
			j.lastConflict = err.Error()
			j.node.self.Logger.Error("cannot join", "error", err)
		}
		if rand.N(redialRounds) == 0 {
			greeter.Close()
		}
		select {
		case <-time.After(joinInterval):
		case <-j.hurry:
		case <-ctx.Done():
			return
		}
	}
	intervals := waiting.Backoff{Min: minRejoinInterval, Max: maxRejoinInterval}
	for round := 1; ; round++ {
		greeter.Close()
		if !waiting.Sleep(ctx, intervals.After(round)) {
			return
		}
		j.review(greet(ctx, greeter, j.node.disk.Identity().Cluster))
	}
}

// reportSilent names, once each, the addresses that an empty node gets no answer from.
func (j *joiner) reportSilent(greetings []peer.Greeting) {
	for _, g := range greetings {
		if g.Err != nil && !j.silent[g.Address] {
			j.silent[g.Address] = true
			j.node.self.Logger.Warn("an address on the --join list does not answer: start its node, or correct the list", "address", g.Address, "error", g.Err)
		}
	}
}

// reportLoop warns, once, if an empty node's list leads only back to the node, by an address not its own.
func (j *joiner) reportLoop(greetings []peer.Greeting) {
	if j.loopSettled || slices.ContainsFunc(greetings, func(g peer.Greeting) bool { return g.Err != nil }) {
		return
	}
	j.loopSettled = true
	other := func(g peer.Greeting) bool { return !j.isSelf(g) }
	if g := greetings[0]; fromOneAddress(greetings) && !slices.ContainsFunc(greetings, other) && g.Address != j.node.Address() {
		j.node.self.Logger.Warn("the only address on the --join list leads back to this node: if it is a load balancer's, "+
			"list the nodes' own addresses", "address", g.Address)
	}
}

// adopt binds an empty node to the cluster that greetings show. It returns nil if they show none.
func (j *joiner) adopt(greetings []peer.Greeting) (*engine, error) {
	var found peer.Greeting
	for _, g := range greetings {
		switch {
		case g.Cluster.IsZero():
		case found.Cluster.IsZero(), g.Cluster == found.Cluster && (g.Generation > found.Generation || g.Generation == found.Generation && !g.Halted.IsZero()):
			found = g
		case g.Cluster != found.Cluster:
			return nil, refusal.New(refusal.Conflict, "node %s's --join list shows two clusters, %s at %s and %s at %s: list the nodes of only one",
				j.node.config.Name, found.Cluster, found.Address, g.Cluster, g.Address)
		}
	}
	if found.Cluster.IsZero() {
		return nil, nil
	}
	if !found.Halted.IsZero() {
		return nil, refusal.New(refusal.Unavailable, "node %s cannot join until the recovery that the node at %s is halted for has finished", j.node.config.Name, found.Address)
	}
	if err := j.node.survivor.inherit(found.Standing); err != nil {
		return nil, err
	}
	return j.enter(found.Cluster, false, greetings)
}

// enter binds the node, and introduces it to the listed nodes that are in its cluster. A founder
// also calls the empty ones, which are about to be.
func (j *joiner) enter(cluster base.ClusterID, founder bool, greetings []peer.Greeting) (*engine, error) {
	e, err := j.node.bind(cluster, founder)
	if err != nil {
		return nil, err
	}
	for _, g := range greetings {
		if g.Err == nil && (g.Cluster == e.cluster && j.node.survivor.learnStanding(g) || founder && g.Cluster.IsZero()) {
			e.peers.Greeted(g.Node)
		}
	}
	return e, nil
}

// review takes in what the list said to a member. It returns the greetings of other clusters.
func (j *joiner) review(greetings []peer.Greeting) (foreign []peer.Greeting) {
	e, cluster := j.node.member(), j.node.disk.Identity().Cluster
	for _, g := range greetings {
		switch {
		case g.Cluster.IsZero():
		case g.Cluster == cluster:
			if j.node.survivor.learnStanding(g) && e != nil {
				e.peers.Greeted(g.Node)
			}
		default:
			foreign = append(foreign, g)
			if j.foreign[g.Address] != g.Cluster {
				j.foreign[g.Address] = g.Cluster
				j.node.self.Logger.Warn("a node on the --join list belongs to another cluster, and is ignored",
					"address", g.Address, "peer_cluster", g.Cluster.String(), "cluster", cluster.String())
			}
		}
	}
	return foreign
}

// checkList refuses to start a member all of whose listed peers belong to other clusters: it was
// given the wrong directory or the wrong list. A peer that does not answer proves nothing.
func (j *joiner) checkList(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	greeter, cluster := j.greeter(), j.node.disk.Identity().Cluster
	defer greeter.Close()
	greetings := greeter.Greet(ctx, cluster)
	others := 0
	for _, g := range greetings {
		if !j.isSelf(g) {
			others++
		}
	}
	if foreign := j.review(greetings); len(foreign) > 0 && len(foreign) >= others {
		return fmt.Errorf("the data directory %q belongs to cluster %s, but every other node on the --join list belongs to another (%s to cluster %s): "+
			"correct the list or --data; if the others were started on the wrong directories, as after a missed mount, "+
			"start them on their own", j.node.config.Data, cluster, foreign[0].Address, foreign[0].Cluster)
	}
	return nil
}
