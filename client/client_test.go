package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestCommandsRunOnceWhileStreamsBreakAndLeadersChange(t *testing.T) {
	parcels := 0
	f := newCluster(t, 3, func(f *fakeCluster) {
		f.intercept = func(_ uint64, receipt *sharddpb.Receipt) (*sharddpb.Receipt, error) {
			if parcels++; parcels%7 != 0 {
				return receipt, nil
			}
			f.leader = f.leader%3 + 1
			return nil, errors.New("the reply is lost")
		}
	})
	c := f.dial(2)
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() {
			for j := range 30 {
				f.put(context.Background(), c, fmt.Sprint(i, "/", j))
			}
		})
	}
	callers.Wait()
}

func TestNodesAreFollowedToNewAddresses(t *testing.T) {
	f := newCluster(t, 2)
	c := f.dial(1)
	f.put(patient(t), c, "before")
	f.nodes[1].server.Stop()
	f.start(1)
	f.put(patient(t), c, "after")
}

func TestNodesBehindForwardedPortsAreFoundAmongTheEndpoints(t *testing.T) {
	f := newCluster(t, 3)
	endpoints := []string{f.address(1), f.address(2), f.address(3)}
	f.with(func() {
		for _, n := range f.nodes {
			n.self.Address = listen(t).Addr().String() // Nothing answers there.
		}
		f.call = func(node uint64, _ *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Json{Json: fmt.Sprint(node)}}, nil
		}
	})
	// Dial returns at the first answer, so most of these clients have not met the node that they need.
	for round := range uint64(12) {
		id, ctx := round%3+1, patient(t)
		f.with(func() { f.leader = id })
		f.put(ctx, dial(ctx, t, client.Config{Endpoints: endpoints}), fmt.Sprint("k", round))
		named := dial(ctx, t, client.Config{Endpoints: endpoints, Node: fmt.Sprint("n", id)})
		if got, err := named.Space("s").CallJSON(ctx, "k", "who", nil); err != nil || string(got) != fmt.Sprint(id) {
			t.Fatalf("asking n%d: node %q answered, with error %v", id, got, err)
		}
	}
}

func TestNodeThatAnswersNoParcelIsLeft(t *testing.T) {
	t.Parallel()
	f := newCluster(t, 2, func(f *fakeCluster) {
		f.intercept = func(node uint64, receipt *sharddpb.Receipt) (*sharddpb.Receipt, error) {
			if f.leader = 2; node == 1 {
				return nil, nil
			}
			return receipt, nil
		}
	})
	f.put(patient(t), f.dial(1), "x")
}

// swallow makes a cluster answer no parcel, and signals each that it gets.
func swallow(got chan struct{}) func(*fakeCluster) {
	return func(f *fakeCluster) {
		f.intercept = func(uint64, *sharddpb.Receipt) (*sharddpb.Receipt, error) {
			got <- struct{}{}
			return nil, nil
		}
	}
}

func TestCancelledCallSaysWhetherItMayHaveRun(t *testing.T) {
	got := make(chan struct{}, 16)
	space := newCluster(t, 1, swallow(got)).dial(1).Space("s")
	for query, kind := range map[bool]error{false: client.ErrUnknownOutcome, true: client.ErrNotApplied} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-got; cancel() }()
		request := command("x")
		request.Query = query
		_, err := space.Call(ctx, request)
		wantError(t, err, kind, `node "n1" has not answered`)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the error %v does not wrap the context's", err)
		}
		_, err = space.Call(ctx, request)
		wantError(t, err, client.ErrNotApplied, "canceled")
	}
}

func TestCloseEndsCalls(t *testing.T) {
	got := make(chan struct{}, 16)
	c := newCluster(t, 1, swallow(got)).dial(1)
	go func() { <-got; c.Close() }()
	_, err := c.Space("s").Call(context.Background(), command("x"))
	wantError(t, err, client.ErrUnknownOutcome, "closed")
	_, err = c.Space("s").Call(context.Background(), command("x"))
	wantError(t, err, client.ErrNotApplied, "closed")
	_, err = c.Admin().DropSpace(context.Background(), &sharddpb.DropSpaceRequest{Name: "s"})
	wantError(t, err, client.ErrNotApplied, "closed")
}

func TestArgumentMayBeReusedAfterAnyReturn(t *testing.T) {
	space := newCluster(t, 1).dial(1).Space("s")
	request := command("x")
	for i := range 300 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Microsecond)
		request.Argument[0] = byte(i)
		if result, err := space.Call(ctx, request); err == nil && result[0] != byte(i) {
			t.Fatalf("call %d got the result of call %d", i, result[0])
		}
		cancel()
	}
}

func TestMistakesFailAtOnce(t *testing.T) {
	c := newCluster(t, 1).dial(1)
	_, err := c.Space("nope").Call(patient(t), command("x"))
	wantError(t, err, client.ErrNotApplied, `there is no space "nope"`)
	_, err = c.Space("s").Call(patient(t), machine.Request{Machine: "bank", Operation: "deposit"})
	wantError(t, err, client.ErrNotApplied, `served by machine "echo", not "bank"`)
	_, err = c.Space("s").CallJSON(patient(t), "k", "op", []byte("\xff"))
	wantError(t, err, client.ErrNotApplied, "not UTF-8")
}

func TestUninitialisedClusterFailsAtOnceAndWorksOnceFounded(t *testing.T) {
	f := newCluster(t, 2, func(f *fakeCluster) { f.id = nil })
	c := f.dial(1, 2)
	_, err := c.Space("s").Call(context.Background(), command("x"))
	wantError(t, err, client.ErrNotApplied, "shardctl init")
	_, err = c.Admin().Status(context.Background())
	wantError(t, err, nil, "shardctl init")
	f.with(func() { f.id = clusterID('a') })
	f.put(patient(t), c, "x")
}

func TestFoundedClusterIsWaitedForWhenOnlyAWipedNodeAnswers(t *testing.T) {
	f := newCluster(t, 1, func(f *fakeCluster) { f.id = nil })
	c := f.dial(1)
	f.with(func() {
		f.id = clusterID('a')
		f.call = func(uint64, *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			return &sharddpb.CallResponse{}, nil
		}
	})
	// Like Init, this shows the client its cluster without going through the router.
	if _, err := c.Space("s").CallJSON(patient(t), "k", "op", []byte("1")); err != nil {
		t.Fatal(err)
	}
	f.with(func() { f.id = nil })
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := c.Space("s").Call(ctx, command("x")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the call did not wait for the cluster: %v", err)
	}
}

func TestACallThatWaitedOutItsTimeIsNotSentAgain(t *testing.T) {
	t.Parallel()
	f, attempts := newCluster(t, 1), 0
	c := f.dial(1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	deadline, _ := ctx.Deadline()
	f.with(func() {
		f.call = func(uint64, *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			attempts++
			time.Sleep(time.Until(deadline) * 9 / 10) // as a node does
			return nil, refusal.New(refusal.Unavailable, "it was waiting")
		}
	})
	_, err := c.Space("s").CallJSON(ctx, "k", "pop", nil)
	f.with(func() {
		if attempts > 1 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got error %v after %d attempts", err, attempts)
		}
	})
}

func TestAnotherClusterOnTheSamePortIsRefused(t *testing.T) {
	f := newCluster(t, 1)
	c := f.dial(1)
	f.with(func() { f.id = clusterID('b') })
	_, err := c.Space("s").Call(context.Background(), command("x"))
	wantError(t, err, client.ErrNotApplied, "another cluster")
	_, err = c.Admin().DropSpace(context.Background(), &sharddpb.DropSpaceRequest{Name: "s"})
	wantError(t, err, client.ErrNotApplied, "another cluster")
}

func TestDialSaysWhatEachEndpointDid(t *testing.T) {
	t.Parallel()
	closed, silent, web, other := listen(t), listen(t), listen(t), listen(t)
	closed.Close()
	webServer, otherServer := &http.Server{Handler: http.NotFoundHandler()}, grpc.NewServer()
	go webServer.Serve(web)     //nolint:errcheck // it ends at Close
	go otherServer.Serve(other) //nolint:errcheck // it ends at Stop
	defer webServer.Close()
	defer otherServer.Stop()

	var config client.Config
	for _, listener := range []net.Listener{closed, silent, web, other} {
		config.Endpoints = append(config.Endpoints, " "+listener.Addr().String())
	}
	wants := []string{
		fmt.Sprint("nothing listens at ", closed.Addr()),
		fmt.Sprint(silent.Addr(), " does not answer"),
		fmt.Sprint(web.Addr(), " does not answer as a shardd node"),
		fmt.Sprint(other.Addr(), " does not answer as a shardd node"),
	}
	// On a machine that stalls any endpoint may be silent, and then it is given longer.
	var err error
	for limit := 2 * time.Second; limit < 20*time.Second; limit *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		_, err = client.Dial(ctx, config)
		if cancel(); !slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(fmt.Sprint(err), want) }) {
			break
		}
	}
	for _, want := range wants {
		wantError(t, err, nil, want)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error %v does not wrap the context's", err)
	}
}

func TestDialChecksItsConfig(t *testing.T) {
	_, err := client.Dial(t.Context(), client.Config{})
	wantError(t, err, nil, "no endpoints")
	_, err = client.Dial(t.Context(), client.Config{Endpoints: []string{"localhost"}})
	wantError(t, err, nil, "not a host and port")
	_, err = client.Dial(t.Context(), client.Config{Endpoints: []string{newCluster(t, 2).address(1)}, Node: "n9"})
	wantError(t, err, nil, `knows of ["n1" "n2"]`)
}

func TestScanAndInfo(t *testing.T) {
	f := newCluster(t, 2)
	for _, node := range []string{"", "n2"} {
		space := dial(patient(t), t, client.Config{Endpoints: []string{f.address(1)}, Node: node}).Space("s")
		var got []string
		for row, err := range space.Scan(patient(t), machine.ScanRequest{Operation: "get", Argument: []byte("!"), Keys: machine.Keys{Start: "c", End: "f"}}) {
			got = append(got, fmt.Sprint(row.Key, string(row.Result), err))
		}
		for key, err := range space.Keys(patient(t), machine.Keys{Start: "y"}) {
			got = append(got, fmt.Sprint(key, err))
		}
		if got, want := strings.Join(got, " "), "c!<nil> d!<nil> e!<nil> y<nil> z<nil>"; got != want {
			t.Errorf("with node %q the scans gave %q, want %q", node, got, want)
		}
		if info, err := space.Info(patient(t)); err != nil || info != (client.SpaceInfo{Name: "s", Machine: "echo"}) {
			t.Errorf("with node %q the space is %+v, with error %v", node, info, err)
		}
	}
}

func TestNamedNodeAloneIsAsked(t *testing.T) {
	f := newCluster(t, 2, func(f *fakeCluster) {
		f.call = func(node uint64, request *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			return nil, refusal.New(refusal.WrongShard, "node %d, local %t", node, request.GetLocal())
		}
	})
	c := dial(patient(t), t, client.Config{Endpoints: []string{f.address(1)}, Node: "n2"})
	_, err := c.Space("s").Call(context.Background(), machine.Request{Operation: "get", Query: true})
	wantError(t, err, client.ErrNotApplied, "node 2, local true")
}

func TestCallJSONRepeatsOnlyWhatWasRefused(t *testing.T) {
	var script []error
	f := newCluster(t, 2, func(f *fakeCluster) {
		f.call = func(_ uint64, request *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			if len(script) > 0 {
				err := script[0]
				script = script[1:]
				return nil, err
			}
			if request.GetArgument() == nil {
				return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Error{Error: &sharddpb.MachineError{Message: "oops", Panicked: true}}}, nil
			}
			return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Json{Json: request.GetJson()}}, nil
		}
	})
	space := f.dial(1).Space("s")
	call := func(arg string, failures ...error) ([]byte, error) {
		f.with(func() { script = failures })
		return space.CallJSON(patient(t), "k", "op", []byte(arg))
	}
	if result, err := call("7", refusal.New(refusal.Busy, "busy")); err != nil || string(result) != "7" {
		t.Errorf("got %q and error %v, want 7", result, err)
	}
	_, err := call("7", errors.New("lost"))
	wantError(t, err, client.ErrUnknownOutcome, "lost")
	_, err = call("7", refusal.New(refusal.UnknownOperation, "no such operation"))
	wantError(t, err, client.ErrNotApplied, "no such operation")
	if _, err = call(""); !errors.Is(err, machine.ErrPanicked) {
		t.Errorf("the error is %v, want the handler's panic", err)
	}
}

func TestEmbeddedClientSkipsTheNetworkForItsOwnNode(t *testing.T) {
	f := newCluster(t, 2)
	var submitted, dialled atomic.Int32
	ctx := calling.WithLocal(patient(t), &calling.Local{
		Node: 1,
		Submit: func(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt)) {
			submitted.Add(1)
			receipt, _ := f.serve(1, parcel)
			reply(receipt)
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			dialled.Add(1)
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
	})
	c := dial(ctx, t, client.Config{Endpoints: []string{f.address(1)}})
	f.put(ctx, c, "here")
	f.with(func() { f.leader = 2 })
	f.put(ctx, c, "there")
	if submitted.Load() != 2 || dialled.Load() != 2 {
		t.Errorf("%d parcels were submitted and %d connections dialled, want 2 and 2", submitted.Load(), dialled.Load())
	}
}

// BenchmarkCall measures the client's own cost, with 1,024 callers and a node that does no work.
func BenchmarkCall(b *testing.B) {
	const callers = 1024
	ctx := calling.WithLocal(b.Context(), &calling.Local{Node: 1, Submit: func(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt)) {
		receipt, section := &sharddpb.Receipt{Id: parcel.GetId()}, wire.ReadSection(parcel.GetCommands())
		for c := (wire.Call{}); section.Next(&c); {
			receipt.Results = wire.AppendResult(receipt.Results, wire.Result{Value: c.Argument[:8]})
		}
		reply(receipt)
	}})
	space := dial(ctx, b, client.Config{Endpoints: []string{newCluster(b, 1).address(1)}}).Space("s")
	request := machine.Request{Machine: "echo", Operation: "put", Key: "some key", Argument: make([]byte, 128)}
	b.ReportAllocs()
	b.ResetTimer()
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for n := i; n < b.N; n += callers {
				if _, err := space.Call(ctx, request); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}
