package client

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/refusal"
)

func TestUnaryQueryGoesOnlyToTheTwoNodesThatDiedUnderIt(t *testing.T) {
	var h holdback
	broken := status.Error(codes.Unavailable, "connection reset")
	h.note("n1", broken)
	h.note("n1", broken)
	h.note("n2", refusal.New(refusal.Unavailable, "no leader").GRPCStatus().Err())
	if err := h.admit("n3"); err != nil {
		t.Fatalf("after one death: %v", err)
	}
	h.note("n2", broken)
	if h.admit("n3") == nil || h.admit("n1") != nil || h.admit("n2") != nil {
		t.Fatal("after two deaths, the query is not kept to those nodes")
	}
	h.ends = time.Now().Add(-time.Second)
	if err := h.admit("n3"); err != nil {
		t.Fatalf("once its time is up: %v", err)
	}
}
