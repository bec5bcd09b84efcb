package main

import (
	"context"
	"errors"
	"math"
	"net"
	"os"
	"runtime"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shardd/shardd/bench/load"
)

const (
	// serveStreamCommand makes this program the stream's server.
	serveStreamCommand = "serve-stream"
	// batchesInFlight bounds the batches that are sent and not yet answered.
	batchesInFlight = 64
)

// streamSystem is the cost of carrying calls to another process and back.
type streamSystem struct{ limit }

func (streamSystem) name() string { return bareStream }

func (streamSystem) settings() string {
	return "a physical limit. Keys and values go in batches over one gRPC stream, to one server that answers each batch and does no work."
}

func (streamSystem) build(_ context.Context, path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	_ = os.Remove(path) // if it stays, Symlink says so
	return os.Symlink(self, path)
}

func serveStream(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32), grpc.UnknownServiceHandler(answerBatches)).Serve(listener)
}

func answerBatches(_ any, stream grpc.ServerStream) error {
	for {
		if err := stream.RecvMsg(new(wrapperspb.BytesValue)); err != nil {
			return err
		}
		if err := stream.SendMsg(new(emptypb.Empty)); err != nil {
			return err
		}
	}
}

func (streamSystem) start(ctx context.Context, servers *servers, _ shape) (cluster, error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	if err := servers.launch(serverName(0), serveStreamCommand, addresses[0]); err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+addresses[0], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	c := &streamCluster{conn: conn, wake: make(chan struct{}, 1), sent: make(chan chan struct{}, batchesInFlight)}
	c.life, c.end = context.WithCancelCause(context.Background())
	err = poll(ctx, startTimeout, func(context.Context) (err error) {
		conn.ResetConnectBackoff()
		c.stream, err = conn.NewStream(c.life, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/bench.Stream/Carry")
		return err
	})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.running.Go(func() { c.end(c.send()) })
	c.running.Go(func() { c.end(c.receive()) })
	return c, nil
}

type streamCluster struct {
	limit
	conn    *grpc.ClientConn
	stream  grpc.ClientStream
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	wake    chan struct{}
	// sent has the answered channel of each batch in flight, in order.
	sent chan chan struct{}

	mu    sync.Mutex
	batch []byte
	// answered is closed when batch has been. It is nil while batch is empty.
	answered chan struct{}
}

func (c *streamCluster) driver() load.Driver { return load.NewDriver(c) }

// Write does not watch the stream, which would cost a lock that all calls share: if the server
// dies, the run's context ends.
func (c *streamCluster) Write(ctx context.Context, key string, value []byte) error {
	c.mu.Lock()
	if c.answered == nil {
		c.answered = make(chan struct{})
		c.wake <- struct{}{} // there is room, since the last batch has been taken
	}
	c.batch = append(append(c.batch, key...), value...)
	answered := c.answered
	c.mu.Unlock()
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		return errors.Join(ctx.Err(), context.Cause(c.life))
	}
}

func (c *streamCluster) send() error {
	for {
		select {
		case <-c.wake:
		case <-c.life.Done():
			return nil
		}
		runtime.Gosched() // so that callers that are ready join the batch
		c.mu.Lock()
		batch, answered := c.batch, c.answered
		c.batch, c.answered = make([]byte, 0, len(batch)), nil
		c.mu.Unlock()
		select {
		case c.sent <- answered:
		case <-c.life.Done():
			return nil
		}
		if err := c.stream.SendMsg(wrapperspb.Bytes(batch)); err != nil {
			return err
		}
	}
}

func (c *streamCluster) receive() error {
	for {
		if err := c.stream.RecvMsg(new(emptypb.Empty)); err != nil {
			return err
		}
		close(<-c.sent)
	}
}

func (c *streamCluster) Close() error {
	c.end(nil)
	c.running.Wait()
	return c.conn.Close()
}
