package ctl

import (
	"context"
	"unicode/utf8"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

// askData makes a request of the Data service that is safe to repeat.
func askData[Request, Response any](
	ctx context.Context, s *session,
	method func(sharddpb.DataClient, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, _ error) {
	err := s.client.Ask(ctx, func(ctx context.Context, data sharddpb.DataClient) (err error) {
		response, err = method(data, ctx, request)
		return err
	})
	return response, err
}

// checkText refuses names that a request could not carry.
func checkText(names ...string) error {
	for _, name := range names {
		if !utf8.ValidString(name) {
			return cli.Usagef("%.64q is not UTF-8, as a name must be", name)
		}
	}
	return nil
}
