package client_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// fakeAdmin answers from scripts, under its cluster's lock. The last step of each repeats.
type fakeAdmin struct {
	sharddpb.UnimplementedAdminServer
	cluster    *fakeCluster
	splits     []error
	statuses   []*sharddpb.StatusResponse
	operations []*sharddpb.Operation

	requestIDs [][]byte
	polled     func()
}

func (a *fakeAdmin) install(f *fakeCluster) { a.cluster, f.admin = f, a }

func next[T any](script *[]T) T {
	step := (*script)[0]
	if len(*script) > 1 {
		*script = (*script)[1:]
	}
	return step
}

func (a *fakeAdmin) Init(context.Context, *sharddpb.InitRequest) (response *sharddpb.InitResponse, _ error) {
	a.cluster.with(func() {
		response = &sharddpb.InitResponse{Founded: a.cluster.id == nil}
		a.cluster.id = clusterID('a')
	})
	return response, nil
}

func (a *fakeAdmin) Status(context.Context, *sharddpb.StatusRequest) (response *sharddpb.StatusResponse, _ error) {
	a.cluster.with(func() {
		if response = next(&a.statuses); a.polled != nil {
			a.polled()
		}
	})
	return response, nil
}

func (a *fakeAdmin) Split(_ context.Context, request *sharddpb.SplitRequest) (_ *sharddpb.SplitResponse, err error) {
	a.cluster.with(func() { a.requestIDs, err = append(a.requestIDs, request.GetRequestId()), next(&a.splits) })
	return &sharddpb.SplitResponse{Operation: &sharddpb.Operation{Id: 7}}, err
}

func (a *fakeAdmin) ListOperations(context.Context, *sharddpb.ListOperationsRequest) (response *sharddpb.ListOperationsResponse, _ error) {
	a.cluster.with(func() {
		response = &sharddpb.ListOperationsResponse{Operations: []*sharddpb.Operation{next(&a.operations)}}
	})
	return response, nil
}

func TestChangeIsRetriedUnderOneRequestID(t *testing.T) {
	a := &fakeAdmin{splits: []error{errors.New("lost"), refusal.New(refusal.NotLeader, "no leader"), nil}}
	f := newCluster(t, 3, a.install)
	admin := f.dial(1).Admin()
	f.nodes[1].server.Stop()

	request := &sharddpb.SplitRequest{Shard: 2}
	if op, err := admin.Split(patient(t), request); err != nil || op.GetId() != 7 {
		t.Fatalf("got operation %v and error %v", op, err)
	}
	f.with(func() {
		if len(a.requestIDs) != 3 || len(a.requestIDs[0]) == 0 || len(slices.CompactFunc(a.requestIDs, bytes.Equal)) != 1 {
			t.Errorf("the attempts had IDs %x, want one ID three times", a.requestIDs)
		}
	})
	if request.RequestId != nil {
		t.Error("the caller's request was changed")
	}
}

func TestRefusedChangeIsNotAppliedUnlessAnAttemptWasUncertain(t *testing.T) {
	conflict := refusal.New(refusal.Conflict, "the shard is moving")
	for kind, script := range map[error][]error{
		client.ErrNotApplied:     {refusal.New(refusal.Unavailable, "later"), conflict},
		client.ErrUnknownOutcome: {refusal.New(refusal.Uncertain, "perhaps"), conflict},
	} {
		_, err := newCluster(t, 1, (&fakeAdmin{splits: script}).install).dial(1).Admin().Split(patient(t), nil)
		wantError(t, err, kind, "the shard is moving")
		if refusal.From(err).GetCode() != refusal.Conflict {
			t.Errorf("the error %v has lost its refusal", err)
		}
	}
}

func TestInitWaitsForNodesAndVoters(t *testing.T) {
	a := &fakeAdmin{statuses: []*sharddpb.StatusResponse{
		{Nodes: 1, ControllerSettled: true}, {Nodes: 3}, {Nodes: 3, ControllerSettled: true, Healthy: true},
	}}
	f := newCluster(t, 1, a.install, func(f *fakeCluster) { f.id = nil })
	admin := f.dial(1).Admin()
	if response, err := admin.Init(patient(t), client.InitOptions{Nodes: 3}); err != nil || !response.GetFounded() {
		t.Fatalf("got %v and error %v", response, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.with(func() {
		if len(a.statuses) != 1 {
			t.Error("Init returned before the controller had settled")
		}
		polls := 0
		a.polled = func() {
			if polls++; polls == 2 {
				cancel()
			}
		}
	})
	_, err := admin.Init(ctx, client.InitOptions{Nodes: 5})
	wantError(t, err, client.ErrNotApplied, "3 of 5 nodes have joined")
}

func TestWaitReportsProgressAndTheEnd(t *testing.T) {
	copying := &sharddpb.Operation{Id: 7, State: sharddpb.Operation_STATE_RUNNING, Step: "copying"}
	wait := func(ctx context.Context, progress func(*sharddpb.Operation), script ...*sharddpb.Operation) error {
		_, err := newCluster(t, 1, (&fakeAdmin{operations: script}).install).dial(1).Admin().Wait(ctx, 7, progress)
		return err
	}

	reports := 0
	err := wait(patient(t), func(*sharddpb.Operation) { reports++ }, copying, copying, &sharddpb.Operation{State: sharddpb.Operation_STATE_DONE})
	if err != nil || reports != 2 {
		t.Errorf("got %d reports and error %v, want 2 and none", reports, err)
	}
	err = wait(patient(t), nil, copying, &sharddpb.Operation{State: sharddpb.Operation_STATE_FAILED, Error: "n4 died"})
	wantError(t, err, client.ErrNotApplied, "n4 died")

	ctx, cancel := context.WithCancel(t.Context())
	wantError(t, wait(ctx, func(*sharddpb.Operation) { cancel() }, copying), client.ErrUnknownOutcome, "may still be running (copying)")
}

// firstReleaseAdmin has the space "s", and drops it whatever else the request says.
type firstReleaseAdmin struct {
	sharddpb.UnimplementedAdminServer
}

func (firstReleaseAdmin) ListSpaces(context.Context, *sharddpb.ListSpacesRequest) (*sharddpb.ListSpacesResponse, error) {
	return &sharddpb.ListSpacesResponse{Spaces: []*sharddpb.SpaceStatus{{Space: &sharddpb.Space{Name: "s"}}}}, nil
}

func (firstReleaseAdmin) DropSpace(context.Context, *sharddpb.DropSpaceRequest) (*sharddpb.DropSpaceResponse, error) {
	return &sharddpb.DropSpaceResponse{Operation: &sharddpb.Operation{Id: 1}}, nil
}

func TestForceDropsNoSpaceThroughALeaderThatIgnoresIt(t *testing.T) {
	t.Parallel()
	admin := newCluster(t, 1, func(f *fakeCluster) { f.admin = firstReleaseAdmin{} }).dial(1).Admin()
	_, err := admin.DropSpace(patient(t), &sharddpb.DropSpaceRequest{Name: "s", Force: true})
	wantError(t, err, client.ErrNotApplied, "drops nothing")
	if _, err := admin.DropSpace(patient(t), &sharddpb.DropSpaceRequest{Name: "held", Force: true}); err != nil {
		t.Errorf("a name that no space has cannot be freed: %v", err)
	}
}
