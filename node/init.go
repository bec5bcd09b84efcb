package node

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// Two nodes that try to found at once both step back, for a random time up to rivalWait.
	rivalWait        = 50 * time.Millisecond
	maxFoundAttempts = 20
	// probeConnections is how often a doubtful address is dialled before a cluster is founded. A balancer
	// that picks one of two nodes at random hides the other from so many once in 65,000 times.
	probeConnections = 16
)

// Founding reports whether the node has claimed the right to found.
func (j *joiner) Founding() bool { return j.founding.Load() }

// Init founds a cluster, unless this node or one on its list belongs to one. Every node passes the
// request to the first on its list, so that one node decides.
func (j *joiner) Init(ctx context.Context, request *sharddpb.InitRequest, passed bool) (*sharddpb.InitResponse, error) {
	if e := j.node.member(); e != nil {
		return answerInit(request, e.cluster, false)
	}
	greeter := j.greeter()
	defer greeter.Close()
	if len(j.node.config.Join) == 0 {
		return j.found(ctx, request, greeter)
	}
	greetings := greet(ctx, greeter, base.ClusterID{})
	if response, err := j.existing(request, greetings); response != nil || err != nil {
		return response, err
	}
	// The first node's list may be shorter than this one's.
	if err := j.allAnswered(greetings); err != nil {
		return nil, err
	}
	probes := j.probe(ctx, greeter, greetings)
	if response, err := j.existing(request, probes); response != nil || err != nil {
		return response, err
	}
	if err := cmp.Or(oneNodeEach(slices.Concat(greetings, probes)), j.allAnswered(probes)); err != nil {
		return nil, err
	}
	if err := checkSoleAddress(ctx, greeter, greetings); err != nil {
		return nil, err
	}
	if passed || j.isSelf(greetings[0]) {
		return j.found(ctx, request, greeter)
	}
	response, err := greeter.PassInit(ctx, greetings[0], request)
	if err == nil {
		// The caller will ask this node next, so it should be a member by then. If this fails,
		// run tries again.
		_, _ = j.adopt(greet(ctx, greeter, base.ClusterID{}))
	}
	return response, err
}

// probe greets, over many connections, each address that may have several nodes behind it: one that its
// node does not advertise, and this node's own, which others may advertise too.
func (j *joiner) probe(ctx context.Context, greeter *peer.Greeter, greetings []peer.Greeting) (probes []peer.Greeting) {
	var probed []string
	for _, g := range greetings {
		if g.Err != nil || slices.Contains(probed, g.Address) || g.Address != j.node.Address() && greeter.Direct(ctx, g) {
			continue
		}
		probed = append(probed, g.Address)
		prober := peer.NewGreeter(j.node.self, slices.Repeat([]string{g.Address}, probeConnections))
		probes = append(probes, greet(ctx, prober, base.ClusterID{})...)
		prober.Close()
	}
	return probes
}

// oneNodeEach refuses an endpoint at which two nodes have answered.
func oneNodeEach(greetings []peer.Greeting) error {
	answerers := map[string]*sharddpb.Node{}
	for _, g := range greetings {
		if g.Err != nil {
			continue
		}
		if earlier := answerers[g.Endpoint]; earlier != nil && earlier.GetId() != g.Node.GetId() {
			return whyNotThroughBalancer(g.Address, fmt.Sprintf("leads now to node %s and now to node %s", earlier.GetName(), g.Node.GetName()))
		}
		answerers[g.Endpoint] = g.Node
	}
	return nil
}

// checkSoleAddress refuses a list of one address that leads to no node directly. A balancer that always
// sends a caller to the same node cannot be found out by asking again.
func checkSoleAddress(ctx context.Context, greeter *peer.Greeter, greetings []peer.Greeting) error {
	// The only address that may have failed by now is the one that this node advertises.
	direct := func(g peer.Greeting) bool { return g.Err != nil || greeter.Direct(ctx, g) }
	if !fromOneAddress(greetings) || slices.ContainsFunc(greetings, direct) {
		return nil
	}
	g := greetings[0]
	return whyNotThroughBalancer(g.Address, fmt.Sprintf("is the only address listed, and node %s, which answers there, "+
		"advertises %s", g.Node.GetName(), g.Node.GetAddress()))
}

// fromOneAddress reports whether one listed address gave all the greetings, as a name with several IP addresses does.
func fromOneAddress(greetings []peer.Greeting) bool {
	return !slices.ContainsFunc(greetings, func(g peer.Greeting) bool { return g.Address != greetings[0].Address })
}

// whyNotThroughBalancer refuses to found. One answer says nothing of the other nodes behind an address,
// which may have a cluster already, or be founding one.
func whyNotThroughBalancer(address, evidence string) error {
	return refusal.New(refusal.Conflict, "%s on the --join list %s, so it looks like a load balancer, through which two clusters "+
		"could be founded: list the first nodes by the addresses that they advertise; nodes that join later may use the balancer",
		address, evidence)
}

// found founds a cluster once every listed node has answered that it is empty.
//
// Nodes whose lists start differently can both get here. Each claims before it asks, and the claim
// shows in its hello, so at least one of two that list each other sees the other's and steps back.
func (j *joiner) found(ctx context.Context, request *sharddpb.InitRequest, greeter *peer.Greeter) (*sharddpb.InitResponse, error) {
	select {
	case j.initTurn <- struct{}{}:
		defer func() { <-j.initTurn }()
	case <-ctx.Done():
		return nil, refusal.New(refusal.Unavailable, "another init is still under way: try again")
	}
	defer j.founding.Store(false)
	for range maxFoundAttempts {
		j.founding.Store(true)
		greetings := greet(ctx, greeter, base.ClusterID{})
		if response, err := j.existing(request, greetings); response != nil || err != nil {
			return response, err
		}
		if err := j.allAnswered(greetings); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(greetings, func(g peer.Greeting) bool { return g.Founding && !j.isSelf(g) }) {
			var cluster base.ClusterID
			cryptorand.Read(cluster[:])
			cluster = cluster.WithLeases(request.GetLeases())
			e, err := j.enter(cluster, true, greetings)
			if err != nil {
				return nil, err
			}
			return answerInit(request, e.cluster, e.cluster == cluster)
		}
		j.founding.Store(false)
		time.Sleep(rand.N(rivalWait))
	}
	return nil, refusal.New(refusal.Unavailable, "another node is founding a cluster too: try again")
}

// existing answers Init if there is a cluster already, and otherwise returns nil.
func (j *joiner) existing(request *sharddpb.InitRequest, greetings []peer.Greeting) (*sharddpb.InitResponse, error) {
	e := j.node.member()
	if e == nil {
		var err error
		e, err = j.adopt(greetings)
		if e == nil {
			return nil, err
		}
	}
	return answerInit(request, e.cluster, false)
}

// answerInit refuses a request for a cluster other than the one that there is.
func answerInit(request *sharddpb.InitRequest, cluster base.ClusterID, founded bool) (*sharddpb.InitResponse, error) {
	switch {
	case request.GetLeases() == cluster.Leases():
		return &sharddpb.InitResponse{Cluster: cluster.String(), Founded: founded}, nil
	case cluster.Leases():
		return nil, refusal.New(refusal.Conflict, "cluster %s was founded with leases, and that cannot be changed: add --leases", cluster)
	default:
		return nil, refusal.New(refusal.Conflict, "cluster %s was founded without leases, and that cannot be changed: leave --leases out, or found a new cluster", cluster)
	}
}

func (j *joiner) allAnswered(greetings []peer.Greeting) error {
	i := slices.IndexFunc(greetings, func(g peer.Greeting) bool { return g.Err != nil && !j.isSelf(g) })
	if i < 0 {
		return nil
	}
	g := greetings[i]
	return refusal.New(refusal.Unavailable, "a cluster is founded only when every node on the --join list has answered that it is empty, and %s has not (%v): start it, or take it off the lists", g.Address, g.Err)
}
