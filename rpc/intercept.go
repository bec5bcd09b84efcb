package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/shardd/shardd/internal/tracecontext"
)

// tap sees every call's headers, so a caller who is refused has cost no goroutine and no message.
func (s *Server) tap(ctx context.Context, call *tap.Info) (context.Context, error) {
	err := s.authorize(ctx, call.FullMethodName)
	s.requests.Refused(err)
	return ctx, err
}

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer func(began time.Time) { s.requests.Served(info.FullMethod, began, err) }(time.Now())
	ctx, span := s.traces.BeginRequest(tracecontext.Incoming(ctx), info.FullMethod)
	defer func() { span.End(err) }()
	if sized, ok := request.(interface{ SizeVT() int }); ok {
		meterOf(ctx).admitted(sized.SizeVT())
	}
	if err := s.gate.Admit(ctx, s.cluster()); err != nil {
		return nil, err
	}
	leave, err := s.seat(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	defer leave()
	s.unanswered.Add(1)
	defer s.unanswered.Add(-1)
	if s.draining.Load() {
		return nil, s.shuttingDown()
	}
	if call, limited := s.limited(ctx, info.FullMethod); limited {
		return call.serve(ctx, request, handle)
	}
	return handle(ctx, request)
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := s.gate.Admit(stream.Context(), s.cluster()); err != nil {
		return err
	}
	leave, err := s.seat(stream.Context(), info.FullMethod)
	if err != nil {
		s.requests.Refused(err)
		return err
	}
	defer leave()
	if call, limited := s.limited(stream.Context(), info.FullMethod); limited {
		stream = limitedStream{stream, call}
	}
	return handle(service, stream)
}
