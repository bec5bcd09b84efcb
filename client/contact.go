package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// refusedPatience is how long the other endpoints get to answer, once certificates have stood in
	// the way at one. The fault may be that node's alone.
	refusedPatience = 3 * time.Second
	// Once one node has answered, the others get graceTicks of graceTick. The time is counted in
	// ticks so that a stall of this process is not held against them.
	graceTick  = 50 * time.Millisecond
	graceTicks = 15
)

// contact waits until a node answers, and then briefly for the other endpoints and for the nodes that
// it tells of. Any of them may show that the first is of the wrong cluster, or is lost. If name is
// set, an answer must say where that node is, and contact returns it.
func (d *directory) contact(ctx context.Context, name string) (*sharddpb.Node, error) {
	d.lookouts.post()
	var (
		// ticks starts at the first answer, and impatience when a certificate is first refused.
		ticks, impatience <-chan time.Time
		ticksLeft         int
	)
	for {
		all := d.lookouts.greetings()
		endpoints := all[:len(d.endpoints)]
		if err := checkAgreement(endpoints); err != nil {
			return nil, err
		}
		var failure error = d.causes(endpoints)
		answered := slices.ContainsFunc(all, greeting.accepted)
		if answered && ticks == nil {
			ticks, ticksLeft = time.Tick(graceTick), graceWithin(ctx)
		}
		if answered && (ticksLeft <= 0 || !slices.ContainsFunc(all, greeting.pending)) {
			node, err := find(all, name)
			if err == nil || !slices.ContainsFunc(endpoints, greeting.pending) {
				return node, err
			}
			failure = err
		}
		switch distrusted := countDistrusted(endpoints); {
		case !answered && distrusted == len(endpoints):
			return nil, failure
		case distrusted > 0 && impatience == nil:
			impatience = time.After(refusedPatience)
		}
		select {
		case <-d.lookouts.changed:
		case <-ticks:
			ticksLeft--
		case <-impatience:
			if !answered || ticksLeft <= 0 {
				return nil, failure
			}
		case <-ctx.Done():
			if answered {
				return nil, because(ended(ctx), failure)
			}
			return nil, fmt.Errorf("no shardd node answers: %w (%w)", failure, ended(ctx))
		}
	}
}

// graceWithin returns how many ticks the other nodes get. It leaves the caller half of its time.
func graceWithin(ctx context.Context) int {
	if deadline, ok := ctx.Deadline(); ok {
		return int(min(graceTicks, time.Until(deadline)/2/graceTick))
	}
	return graceTicks
}

// causes says what went wrong at each endpoint that has not been accepted.
func (d *directory) causes(endpoints []greeting) (causes failures) {
	for i, g := range endpoints {
		if g.pending() {
			causes = append(causes, fmt.Errorf("%s does not answer", d.endpoints[i]))
		} else if g.err != nil {
			causes = append(causes, g.err)
		}
	}
	return causes
}

func countDistrusted(endpoints []greeting) (count int) {
	for _, g := range endpoints {
		if codeOf(g.err) == refusal.Unauthenticated {
			count++
		}
	}
	return count
}

// checkAgreement refuses endpoints between which a client could choose only by chance.
func checkAgreement(endpoints []greeting) error {
	for i, first := range endpoints {
		for _, second := range endpoints[i+1:] {
			switch a, b := first.peer, second.peer; {
			case !a.initialised() || !b.initialised():
			case clusterOf(a.hello) != clusterOf(b.hello):
				return refusal.New(refusal.Foreign, "the endpoints are of two clusters, %s at %s and %s at %s: list the nodes of only one",
					clusterOf(a.hello), a.address, clusterOf(b.hello), b.address)
			case recoveredApart(a, b):
				return refusal.New(refusal.Foreign, "the nodes at %s and %s have each been recovered without the other, "+
					"so their data differs: list the nodes of only one side", a.address, b.address)
			}
		}
	}
	return nil
}

// find returns the node of that name, among those that answered and those that they know of. It
// returns nil for no name.
func find(greetings []greeting, name string) (*sharddpb.Node, error) {
	if name == "" {
		return nil, nil
	}
	var (
		hearsay *sharddpb.Node
		refused error
		names   []string
	)
	for _, g := range greetings {
		switch {
		case g.accepted() && g.peer.name() == name:
			return &sharddpb.Node{Name: name, Address: g.peer.address}, nil
		case g.peer.name() == name:
			refused = g.err
		case g.accepted():
			names = append(names, g.peer.name())
			for _, node := range g.peer.hello.GetNodes() {
				names = append(names, node.GetName())
				if hearsay == nil && node.GetName() == name && node.GetAddress() != "" {
					hearsay = node
				}
			}
		}
	}
	if hearsay != nil {
		return hearsay, nil
	}
	if refused != nil {
		return nil, refused
	}
	slices.Sort(names)
	return nil, refusal.New(refusal.NotFound, "there is no node named %q: the cluster knows of %q", name, slices.Compact(names))
}
