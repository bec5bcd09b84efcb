package client

import (
	"context"
	"crypto/rand"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// requestIDBytes is enough for random IDs never to collide.
const requestIDBytes = 16

// Admin inspects and changes a cluster. Its methods retry, on any node, until their context ends.
//
// The methods that change something start an operation and return it; [Admin.Wait] follows it to
// its end. Each starts at most one operation, however often it has to retry, and fails with either
// [ErrNotApplied] or [ErrUnknownOutcome].
//
// A method that has choices takes them in a request or an options struct, so that more can be
// added. Requests are not changed, and need no RequestId.
type Admin struct{ client *Client }

// adminMethod is a method of sharddpb.AdminClient.
type adminMethod[Request, Response any] func(sharddpb.AdminClient, context.Context, Request, ...grpc.CallOption) (Response, error)

// ask makes a request that is safe to repeat. uncertain is as for Client.run.
func ask[Request proto.Message, Response any](ctx context.Context, a *Admin, method adminMethod[Request, Response], request Request) (response Response, uncertain bool, err error) {
	// Past this a node would drop the request unread, which looks like a failure worth retrying.
	if size := proto.Size(request); size > base.MaxMessageBytes {
		return response, false, refusal.New(refusal.Invalid, "the request is %d bytes, over the limit of %d", size, base.MaxMessageBytes)
	}
	_, founding := any(request).(*sharddpb.InitRequest)
	uncertain, err = a.client.run(ctx, unaryCall{founding: founding, attempt: func(ctx context.Context, p peer) (err error) {
		response, err = method(sharddpb.NewAdminClient(p.conn), ctx, request)
		return err
	}})
	return response, uncertain, err
}

type started interface{ GetOperation() *sharddpb.Operation }

func start[Request proto.Message, Response started](ctx context.Context, a *Admin, method adminMethod[Request, Response], request Request, dryRun bool) (*sharddpb.Operation, error) {
	response, uncertain, err := ask(ctx, a, method, request)
	if err != nil {
		return nil, route.Failed(uncertain && !dryRun, err)
	}
	return response.GetOperation(), nil
}

// copyOf returns a request that may be changed, which is empty if request is nil.
func copyOf[T any, Request interface {
	*T
	proto.Message
}](request Request) Request {
	if request == nil {
		return new(T)
	}
	return proto.CloneOf(request)
}

// identified returns a copy of request with an ID, by which the controller knows its repeats. An ID that the
// caller chose is kept.
func identified[T any, Request interface {
	*T
	proto.Message
	GetRequestId() []byte
}](request Request) Request {
	request = copyOf(request)
	if len(request.GetRequestId()) == 0 {
		id, message := make([]byte, requestIDBytes), request.ProtoReflect()
		rand.Read(id)
		message.Set(message.Descriptor().Fields().ByName("request_id"), protoreflect.ValueOfBytes(id))
	}
	return request
}
