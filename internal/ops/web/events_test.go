package web

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	sharddpb "github.com/shardd/shardd/proto"
)

// endlessFeed is services with one feed, which always has another cursor.
type endlessFeed struct {
	services
	shortStream
	ctx context.Context
}

func (f *endlessFeed) NewStream(ctx context.Context, _ *grpc.StreamDesc, _ string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	f.ctx = ctx
	return f, nil
}

func (f *endlessFeed) RecvMsg(response any) error {
	response.(*sharddpb.ChangesResponse).Cursor = "cursor"
	return f.ctx.Err()
}

// pipeListener accepts connections in memory, which have no buffers and obey a test's clock.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

func TestAReaderOfEventsIsCutOffOnlyOnceItStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, listener := new(endlessFeed), make(pipeListener)
		h := newHandler(Config{Services: feed, Metrics: noMetrics, Ready: alwaysReady, Running: t.Context()})
		defer Serve(listener, h, nil, slog.New(slog.DiscardHandler), func(err error) { t.Error(err) }).Stop(0)
		conn, accepted := net.Pipe()
		listener <- accepted
		_, err := io.WriteString(conn, "GET /v1/spaces/kv/changes?follow HTTP/1.1\r\nHost: localhost\r\n\r\n")
		check(t, err)
		from := bufio.NewReader(conn)
		response, err := http.ReadResponse(from, nil)
		check(t, err)
		defer response.Body.Close()
		defer conn.Close() // Closing the body alone would read the feed for ever.

		for range 10 {
			time.Sleep(transferTimeout - time.Second)
			if _, err := io.CopyN(io.Discard, response.Body, 100); err != nil || feed.ctx.Err() != nil {
				t.Fatalf("a slow reader was cut off: %s, %v", response.Status, err)
			}
		}
		time.Sleep(transferTimeout + time.Second)
		if feed.ctx.Err() == nil {
			t.Fatal("the feed of a stalled reader is still open")
		}
		if _, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the stream ended with %v, and should break", err)
		}
	})
}
