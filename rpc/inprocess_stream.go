package rpc

import (
	"cmp"
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	sharddpb "github.com/shardd/shardd/proto"
)

// NewStream serves the methods of Data that take one request and stream their responses. As over a network, the
// caller must read until an error, or end ctx.
func (c inProcess) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	service := &sharddpb.Data_ServiceDesc
	for _, m := range service.Streams {
		if method == "/"+service.ServiceName+"/"+m.StreamName && !m.ClientStreams {
			return &pipe{
				server: c.Server, ctx: ctx, method: method, handle: m.Handler,
				responses: make(chan proto.Message), ended: make(chan struct{}),
			}, nil
		}
	}
	return nil, notInProcess(method)
}

// pipe is the caller's end of a stream inside the process. It has no buffer, so a caller that stops reading holds one
// response, and a handler that waits to send it. It has no headers either.
type pipe struct {
	grpc.ClientStream
	server *Server
	ctx    context.Context
	method string
	handle grpc.StreamHandler

	// responses is never closed, since a handler may leave a goroutine behind that is still sending.
	responses chan proto.Message
	// err is set once ended is closed.
	ended chan struct{}
	err   error
}

func (p *pipe) Context() context.Context { return p.ctx }
func (p *pipe) CloseSend() error         { return nil }

// SendMsg takes the request, and starts the handler. HangUp ends that, and waits for it.
func (p *pipe) SendMsg(request any) error {
	own := proto.Clone(request.(proto.Message))
	go func() {
		defer close(p.ended)
		p.err = p.serve(own)
	}()
	return nil
}

func (p *pipe) RecvMsg(into any) error {
	select {
	case response := <-p.responses:
		proto.Merge(into.(proto.Message), response)
		return nil
	case <-p.ended:
		return cmp.Or(p.err, io.EOF)
	}
}

func (p *pipe) serve(request proto.Message) error {
	s := p.server
	s.inside.RLock()
	defer s.inside.RUnlock()
	if s.ctx.Err() != nil {
		return s.shuttingDown()
	}
	if err := s.authorize(p.ctx, p.method); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(grpc.NewContextWithServerTransportStream(p.ctx, namedCall{method: p.method}))
	defer cancel(nil)
	defer context.AfterFunc(s.visit, func() { cancel(s.whyHungUp()) })()
	info := &grpc.StreamServerInfo{FullMethod: p.method, IsServerStream: true}
	return s.interceptStream(dataService{Server: s}, &pipeServer{ctx: ctx, request: request, responses: p.responses}, info, p.handle)
}

// pipeServer is the handler's end of a pipe.
type pipeServer struct {
	grpc.ServerStream
	ctx       context.Context
	request   proto.Message
	responses chan<- proto.Message
}

func (p *pipeServer) Context() context.Context { return p.ctx }

func (p *pipeServer) RecvMsg(into any) error {
	proto.Merge(into.(proto.Message), p.request)
	return nil
}

// SendMsg passes on a copy, since a handler may use its response again.
func (p *pipeServer) SendMsg(response any) error {
	select {
	case p.responses <- proto.Clone(response.(proto.Message)):
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}
