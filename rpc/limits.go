package rpc

import (
	"context"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/shardd/shardd/internal/certs"
	sharddpb "github.com/shardd/shardd/proto"
)

// limit is how one method keeps a limited certificate to its spaces. The node that the client calls sees to all of it,
// so nothing rests on the build of a node that the call is passed to.
type limit struct {
	// admit, if set, is asked about each request before the method sees it.
	admit func(c limitedCall, ctx context.Context, request any) error
	// trim, if set, takes what is about other spaces out of each response.
	trim func(c limitedCall, response any)
}

// limitOf is the table of what a limited certificate may call, with the role that leastRole gives. A method that is not
// in it gets nil, and is refused.
//
// Nothing that changes the layout is here. Whoever could make a space, or restore one, could choose a machine or a
// backup that sends messages to any other.
func limitOf(method string) *limit {
	switch method {
	// These say nothing about any space. KeepCut takes a random ID, which only the caller of Cut has.
	case sharddpb.Data_Hello_FullMethodName,
		sharddpb.Admin_ListNodes_FullMethodName,
		sharddpb.Admin_KeepCut_FullMethodName,
		grpc_health_v1.Health_Check_FullMethodName,
		grpc_health_v1.Health_List_FullMethodName,
		grpc_health_v1.Health_Watch_FullMethodName,
		grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName,
		grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName:
		return &limit{}

	// A stream refuses single parcels, and goes on. See limitparcels.go.
	case sharddpb.Data_Stream_FullMethodName:
		return &limit{}

	case sharddpb.Data_Locate_FullMethodName,
		sharddpb.Data_Scan_FullMethodName,
		sharddpb.Data_Changes_FullMethodName,
		sharddpb.Data_Import_FullMethodName,
		sharddpb.Data_BeginExport_FullMethodName,
		sharddpb.Data_KeepExport_FullMethodName,
		sharddpb.Data_Call_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitSpace)}
	case sharddpb.Data_ReadExport_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitReadExport)}
	case sharddpb.Data_Inspect_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitSpace), trim: trimming(limitedCall.trimInspection)}
	case sharddpb.Data_Describe_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitDescribe)}
	case sharddpb.Admin_ListReplicas_FullMethodName,
		sharddpb.Admin_ReadLog_FullMethodName,
		sharddpb.Admin_Verify_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitShard)}
	case sharddpb.Data_Convert_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitConvert)}
	case sharddpb.Data_Transact_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitTransact)}
	case sharddpb.Admin_Cut_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitCut)}
	case sharddpb.Admin_Export_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitExport)}
	case sharddpb.Admin_SettleMessage_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitSettle)}

	case sharddpb.Admin_ListShards_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitFilter), trim: trimming(limitedCall.trimShards)}
	case sharddpb.Admin_ListBlueprints_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitFilter), trim: trimming(limitedCall.trimBlueprints)}
	case sharddpb.Admin_ListMessages_FullMethodName:
		return &limit{admit: admitting(limitedCall.admitFilter), trim: trimming(limitedCall.trimMessages)}
	case sharddpb.Admin_Status_FullMethodName:
		return &limit{trim: trimming(limitedCall.trimStatus)}
	case sharddpb.Admin_ListSpaces_FullMethodName:
		return &limit{trim: trimming(limitedCall.trimSpaces)}
	case sharddpb.Admin_ListMachines_FullMethodName:
		return &limit{trim: trimming(limitedCall.trimMachines)}
	case sharddpb.Admin_ListOperations_FullMethodName:
		return &limit{trim: trimming(limitedCall.trimOperations)}
	case sharddpb.Admin_ListBars_FullMethodName:
		return &limit{trim: trimming(limitedCall.trimBars)}
	}
	return nil
}

// admitting and trimming fit a function of one type of message to gRPC's interceptors, which have none.
func admitting[Request any](admit func(limitedCall, context.Context, Request) error) func(limitedCall, context.Context, any) error {
	return func(c limitedCall, ctx context.Context, request any) error { return admit(c, ctx, request.(Request)) }
}

func trimming[Response any](trim func(limitedCall, Response)) func(limitedCall, any) {
	return func(c limitedCall, response any) { trim(c, response.(Response)) }
}

// limitedCall is a call that came with a limited certificate, and that authorize has let in.
type limitedCall struct {
	server *Server
	limit  *limit
	holder certs.Identity
	// needs is the role that the method takes, and what is its name.
	needs certs.Role
	what  string
}

// limited reports whether a call came with a limited certificate.
func (s *Server) limited(ctx context.Context, method string) (limitedCall, bool) {
	holder, _ := s.self.Client(ctx) // One that is refused does not get this far.
	if !holder.Limited() {
		return limitedCall{}, false
	}
	return limitedCall{s, limitOf(method), holder, leastRole(method), path.Base(method)}, true
}

func (c limitedCall) before(ctx context.Context, request any) error {
	if c.limit.admit == nil {
		return nil
	}
	return c.limit.admit(c, ctx, request)
}

func (c limitedCall) after(response any) {
	if c.limit.trim != nil {
		c.limit.trim(c, response)
	}
}

// serve runs a unary method within the limit.
func (c limitedCall) serve(ctx context.Context, request any, handle grpc.UnaryHandler) (any, error) {
	if err := c.before(ctx, request); err != nil {
		return nil, err
	}
	response, err := handle(ctx, request)
	if err != nil {
		return nil, err
	}
	c.after(response)
	return response, nil
}

// limitedStream keeps a streaming method within the limit.
type limitedStream struct {
	grpc.ServerStream
	call limitedCall
}

func (s limitedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	return s.call.before(s.Context(), request)
}

func (s limitedStream) SendMsg(response any) error {
	s.call.after(response)
	return s.ServerStream.SendMsg(response)
}
