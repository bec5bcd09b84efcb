package rpc

import (
	"context"
	"errors"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// InProcess returns a way to the unary methods of Data and Admin, and to Data's feeds, that skips the network, and
// no check: under TLS each call needs a context from certs.WithCaller. No reply is ever lost on it.
func (s *Server) InProcess() grpc.ClientConnInterface { return inProcess{s} }

type inProcess struct{ *Server }

func (c inProcess) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	c.inside.RLock()
	defer c.inside.RUnlock()
	if c.ctx.Err() != nil {
		return c.shuttingDown()
	}
	if err := c.authorize(ctx, method); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(grpc.NewContextWithServerTransportStream(ctx, namedCall{method: method}))
	defer cancel(nil)
	defer context.AfterFunc(c.visit, func() { cancel(c.whyHungUp()) })()

	service, implementation := &sharddpb.Admin_ServiceDesc, any(adminService{Server: c.Server})
	if path.Dir(method) == "/"+sharddpb.Data_ServiceDesc.ServiceName {
		service, implementation = &sharddpb.Data_ServiceDesc, dataService{Server: c.Server}
	}
	for _, m := range service.Methods {
		if method != "/"+service.ServiceName+"/"+m.MethodName {
			continue
		}
		result, err := m.Handler(implementation, ctx, func(into any) error {
			proto.Merge(into.(proto.Message), request.(proto.Message))
			return nil
		}, c.interceptUnary)
		if err == nil {
			proto.Merge(response.(proto.Message), result.(proto.Message))
		}
		return err
	}
	return notInProcess(method)
}

func notInProcess(method string) error {
	return refusal.New(refusal.Invalid, "%s cannot be called that way from inside the process", method)
}

// namedCall lets grpc.Method name a call that is to be forwarded. No handler sets headers.
type namedCall struct {
	grpc.ServerTransportStream
	method string
}

func (c namedCall) Method() string { return c.method }

// endInProcess ends the calls that are under way, some of which would wait for minutes, and returns
// once they have.
func (s *Server) endInProcess() {
	s.endVisit()
	s.inside.Lock()
	defer s.inside.Unlock()
	s.visit, s.endVisit = context.WithCancel(s.ctx)
}

// whyHungUp is no refusal, since the call that it ends may have been applied.
func (s *Server) whyHungUp() error {
	if s.ctx.Err() != nil {
		return errors.New(s.shuttingDown().GetMessage())
	}
	return errors.New(s.self.Halted().GetMessage())
}
