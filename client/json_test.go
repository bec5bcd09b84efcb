package client_test

import (
	"context"
	"errors"
	"testing"

	"github.com/shardd/shardd/client"
	sharddpb "github.com/shardd/shardd/proto"
)

func converting(f *fakeCluster) { f.converts = true }

// Convert takes JSON for the machine's own encoding, and "get" for its only query.
func (n *fakeNode) Convert(_ context.Context, request *sharddpb.ConvertRequest) (*sharddpb.ConvertResponse, error) {
	call := request.GetCall()
	return &sharddpb.ConvertResponse{
		Machine: "echo", Query: call.GetOperation() == "get", Argument: []byte(call.GetJson()), ResultJson: string(request.GetResult()),
	}, nil
}

func TestJSONCommandWhoseReplyIsLostRunsOnceAndGetsItsResult(t *testing.T) {
	f := newCluster(t, 2, converting, func(f *fakeCluster) {
		f.intercept = func(node uint64, receipt *sharddpb.Receipt) (*sharddpb.Receipt, error) {
			if f.leader = 2; node == 1 {
				return nil, errors.New("the reply is lost")
			}
			return receipt, nil
		}
	})
	result, err := f.dial(1).Space("s").CallJSON(patient(t), "k", "put", []byte("7"))
	f.with(func() {
		if err != nil || string(result) != "7" || f.runs["k"] != 1 {
			t.Errorf("it ran %d times, and returned %q and error %v", f.runs["k"], result, err)
		}
	})
}

func TestJSONCallsThroughOneForwardedPortAreLeftToItsNode(t *testing.T) {
	t.Parallel()
	f, calls := newCluster(t, 2, converting), 0
	endpoint := f.address(1)
	f.with(func() {
		for _, n := range f.nodes {
			n.self.Address = listen(t).Addr().String() // Nothing answers there.
		}
		f.leader = 2
		f.call = func(uint64, *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
			if calls++; calls <= 2 {
				return nil, errors.New("the reply is lost")
			}
			return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Json{Json: "7"}}, nil
		}
	})
	space := dial(patient(t), t, client.Config{Endpoints: []string{endpoint}}).Space("s")
	_, err := space.CallJSON(patient(t), "k", "put", nil)
	wantError(t, err, client.ErrUnknownOutcome, "lost")
	if result, err := space.CallJSON(patient(t), "k", "get", nil); err != nil || string(result) != "7" {
		t.Errorf("the query returned %q and error %v", result, err)
	}
}
