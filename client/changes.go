package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/feed"
	"github.com/shardd/shardd/internal/feed/batches"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

var errFeedTiedToNode = errors.New("changes come from their shards' leaders, so the client cannot be tied to one node: leave out Config.Node")

// Changes reads the changes of a space that keeps them, as [machine.Feed] describes. It goes on through splits, merges,
// moves and failover until ctx ends. A loop that is slow, or stops, holds up no write.
func (s *Space) Changes(ctx context.Context, req machine.ChangesRequest) iter.Seq2[machine.Batch, error] {
	if s.client.only != nil {
		return func(yield func(machine.Batch, error) bool) {
			yield(machine.Batch{}, route.Failed(false, errFeedTiedToNode))
		}
	}
	l := stepping{s.client.loops[rand.N(len(s.client.loops))]}
	return batches.Read(ctx, l, func() *feed.Reader { return feed.NewReader(l, s.name, req) })
}

// ChangesJSON is Changes for a caller that lacks the machine's Go types. A node reads the changes, and turns their fields
// into JSON. If that node is lost, another goes on from the last cursor. The request's space is ignored.
func (s *Space) ChangesJSON(ctx context.Context, request *sharddpb.ChangesRequest) iter.Seq2[*sharddpb.ChangesResponse, error] {
	return func(yield func(*sharddpb.ChangesResponse, error) bool) {
		request := proto.CloneOf(request)
		request.Space = s.name
		for ended := false; !ended; {
			_, err := s.client.run(ctx, unaryCall{long: true, attempt: func(ctx context.Context, p peer) (err error) {
				ended, err = relayChanges(ctx, p, request, func(response *sharddpb.ChangesResponse) bool { return yield(response, nil) })
				return needsV2(err, "the change feed")
			}})
			if err != nil {
				yield(nil, feed.Named(err))
				return
			}
		}
	}
}

// relayChanges passes on what one node sends, and moves request on. A stream that breaks after it has got anywhere is no
// error: the next attempt starts afresh, and meets the cause again if that has lasted.
func relayChanges(ctx context.Context, p peer, request *sharddpb.ChangesRequest, yield func(*sharddpb.ChangesResponse) bool) (ended bool, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := sharddpb.NewDataClient(p.conn).Changes(ctx, request)
	received := 0
	for ; err == nil; received++ {
		var response *sharddpb.ChangesResponse
		response, err = stream.Recv()
		if err != nil {
			break
		}
		request.From = response.GetCursor()
		if !yield(response) {
			return true, nil
		}
	}
	ended = errors.Is(err, io.EOF)
	if ended || received > 1 {
		return ended, nil
	}
	return false, err
}
