package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// namedAdmin answers Status with its name as the only problem.
type namedAdmin struct {
	sharddpb.UnimplementedAdminServer
	name string
}

func (a namedAdmin) Status(context.Context, *sharddpb.StatusRequest) (*sharddpb.StatusResponse, error) {
	return &sharddpb.StatusResponse{Problems: []string{a.name}}, nil
}

// named makes a cluster give its name in answer to Status and Call.
func named(name string) func(*fakeCluster) {
	return func(f *fakeCluster) {
		f.admin = namedAdmin{name: name}
		f.call = func(uint64, *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Json{Json: name}}, nil
		}
	}
}

func gated(f *fakeCluster) { f.gate = make(chan struct{}) }

// recoveredWithout23 returns the two sides of a cluster that was recovered on n1. The lost nodes, n2
// and n3, serve on, and still know where n1 is.
func recoveredWithout23(t *testing.T, setUp ...func(*fakeCluster)) (recovered, lost *fakeCluster) {
	recovered = newCluster(t, 1, append(setUp, named("recovered"), func(f *fakeCluster) {
		f.generation, f.banned = 1, []uint64{2, 3}
	})...)
	lost = newCluster(t, 3, named("lost"), func(f *fakeCluster) { f.leader = 2 })
	lost.nodes[1].server.Stop()
	lost.with(func() { lost.nodes[1].self = recovered.nodes[1].self })
	return recovered, lost
}

func whoAnswers(t *testing.T, c *client.Client) string {
	t.Helper()
	status, err := c.Admin().Status(patient(t))
	if err != nil {
		t.Fatal(err)
	}
	return status.GetProblems()[0]
}

// wantOnly checks that every kind of request goes to f, which has that name, and none to other.
func wantOnly(t *testing.T, c *client.Client, f *fakeCluster, name string, other *fakeCluster) {
	t.Helper()
	other.with(func() {
		other.intercept = func(_ uint64, receipt *sharddpb.Receipt) (*sharddpb.Receipt, error) {
			t.Errorf("a parcel went to the side that is not %s", name)
			return receipt, nil
		}
	})
	f.put(patient(t), c, fmt.Sprintf("%p", c))
	for _, err := range c.Space("s").Keys(patient(t), machine.Keys{Start: "y"}) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, err := c.Space("s").CallJSON(patient(t), "k", "who", nil); err != nil || string(got) != name {
		t.Errorf("a JSON call was answered by %q, with error %v", got, err)
	}
	if got := whoAnswers(t, c); got != name {
		t.Errorf("Status was answered by %q", got)
	}
}

func TestLostNodesAreRefusedWhateverTheEndpoints(t *testing.T) {
	t.Parallel()
	recovered, lost := recoveredWithout23(t)
	for _, order := range [][]uint64{{1, 2, 3}, {2, 3, 1}, {3, 1}, {2, 3}, {2}} {
		wantOnly(t, lost.dial(order...), recovered, "recovered", lost)
	}
	_, err := client.Dial(patient(t), client.Config{Endpoints: []string{lost.address(2)}, Node: "n2"})
	wantError(t, err, nil, "recovered without")
}

func TestLostNodesStayRefusedOnceTheRecoveredOneIsGone(t *testing.T) {
	t.Parallel()
	recovered, lost := recoveredWithout23(t)
	c := lost.dial(2, 3, 1)
	recovered.nodes[1].server.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := c.Space("s").Call(ctx, command("x"))
	wantError(t, err, client.ErrNotApplied, "")
}

func TestConnectedClientLeavesLostNodesWhenItHearsOfTheRecovery(t *testing.T) {
	t.Parallel()
	recovered, lost := recoveredWithout23(t, gated)
	c := lost.dial(2)
	lost.put(patient(t), c, "before")
	close(recovered.gate)
	for ctx := patient(t); whoAnswers(t, c) != "recovered"; time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("the client stays with the lost nodes")
		}
	}
	wantOnly(t, c, recovered, "recovered", lost)
}

func TestNodeThatJoinedTheLostOnesIsRefusedToo(t *testing.T) {
	t.Parallel()
	recovered, lost := recoveredWithout23(t)
	lost.start(4)
	lost.with(func() { lost.leader = 4 })
	wantOnly(t, lost.dial(4, 1), recovered, "recovered", lost)
}

func TestEndpointsOfTwoClustersAreRefused(t *testing.T) {
	t.Parallel()
	a, b := newCluster(t, 2), newCluster(t, 1, func(f *fakeCluster) { f.id = clusterID('b') })
	for _, endpoints := range [][]string{{a.address(1), a.address(2), b.address(1)}, {b.address(1), a.address(2)}} {
		c, err := client.Dial(patient(t), client.Config{Endpoints: endpoints})
		if err == nil {
			c.Close()
		}
		for _, want := range []string{fmt.Sprintf("%x", a.id), fmt.Sprintf("%x", b.id), b.address(1)} {
			wantError(t, err, nil, want)
		}
	}
}

func TestSidesThatWereEachRecoveredWithoutTheOtherAreRefused(t *testing.T) {
	t.Parallel()
	_, lost := recoveredWithout23(t)
	lost.with(func() { lost.generation, lost.banned = 1, []uint64{1} })
	c, err := client.Dial(patient(t), client.Config{Endpoints: []string{lost.address(1), lost.address(2)}})
	if err == nil {
		c.Close()
	}
	wantError(t, err, nil, "each been recovered without the other")
}

// twoRecoveredSides returns the two sides of a cluster that were each recovered without the other. One is n1.
// The other has had that many recoveries, and n4 has joined it since.
func twoRecoveredSides(t *testing.T, recoveries uint64) (own, other *fakeCluster) {
	own, other = recoveredWithout23(t)
	other.with(func() { other.generation, other.banned, other.leader = recoveries, []uint64{1}, 4 })
	other.start(4)
	return own, other
}

func TestNodeThatJoinedAnotherRecoveredSideIsRefusedAsAnEndpoint(t *testing.T) {
	t.Parallel()
	own, other := twoRecoveredSides(t, 1)
	c, err := client.Dial(patient(t), client.Config{Endpoints: []string{own.address(1), other.address(4)}})
	if err == nil {
		c.Close()
	}
	wantError(t, err, nil, "each been recovered without the other")
}

func TestClientDoesNotCrossOverToAnotherRecoveredSide(t *testing.T) {
	t.Parallel()
	for _, recoveries := range []uint64{1, 2} {
		own, other := twoRecoveredSides(t, recoveries)
		// The client hears of n4 from n1, and so greets it second.
		own.with(func() { own.nodes[2] = other.nodes[4] })
		wantOnly(t, own.dial(1), own, "recovered", other)
	}
}

func TestSilentEndpointIsNotWaitedForAndItsLateAnswerIsNotUsed(t *testing.T) {
	t.Parallel()
	a := newCluster(t, 1, named("a"))
	b := newCluster(t, 1, named("b"), gated, func(f *fakeCluster) { f.id = clusterID('b') })
	c := dial(patient(t), t, client.Config{Endpoints: []string{b.address(1), a.address(1)}})
	close(b.gate)
	wantOnly(t, c, a, "a", b)
	a.nodes[1].server.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if status, err := c.Admin().Status(ctx); err == nil {
		t.Errorf("cluster %s answered", strings.Join(status.GetProblems(), ""))
	}
}
