package client_test

import (
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/refusal"
)

func TestDialWithoutCertificatesAdvisesOnce(t *testing.T) {
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		return refusal.New(refusal.Unauthenticated, "it needs TLS: give --certs")
	}))
	t.Cleanup(server.Stop)
	var endpoints []string
	for range 3 {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = server.Serve(listener) }()
		endpoints = append(endpoints, listener.Addr().String())
	}
	_, err := client.Dial(patient(t), client.Config{Endpoints: endpoints})
	if !refusal.Is(err, refusal.Unauthenticated) {
		t.Fatalf("got %v", err)
	}
	for _, want := range append(endpoints, "Config.Certs", "--certs") {
		if strings.Count(err.Error(), want) != 1 {
			t.Errorf("%q is not said once in: %v", want, err)
		}
	}
}
