package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/fieldjson"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// These are the shares of the node's budget for the feeds that it reads on its callers' behalf. One key has one page at a
// time, and a range several.
const keyFeedWeight, rangeFeedWeight = 512 << 10, 2 << 20

// maxChangeJSONBytes leaves room in a message for the rest of a batch, and its cursor.
const maxChangeJSONBytes = base.MaxMessageBytes - 4<<20

func (s dataService) Changes(request *sharddpb.ChangesRequest, stream grpc.ServerStreamingServer[sharddpb.ChangesResponse]) error {
	meterOf(stream.Context()).admitted(request.SizeVT())
	backend, err := s.member()
	if err != nil {
		return err
	}
	wanted := machine.ChangesRequest{
		Keys: machine.Prefix(string(request.GetPrefix())), Follow: request.GetFollow(),
		From: cmp.Or(machine.Cursor(strings.TrimSpace(request.GetFrom())), machine.FromNow),
	}
	weight := int64(rangeFeedWeight)
	if request.Key != nil {
		wanted.Keys, weight = machine.OnlyKey(string(request.GetKey())), keyFeedWeight
	}
	if request.Key != nil && len(request.GetPrefix()) > 0 {
		return refusal.New(refusal.Invalid, "give a key or a prefix, not both")
	}
	if !s.feedBudget.TryAcquire(weight) {
		return refusal.New(refusal.Busy, "node %s reads as many feeds of changes as its memory allows: try another", backend.name())
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	return <-s.spawnUntilStopped(func() error {
		defer s.feedBudget.Release(weight)
		for batch, err := range backend.Changes(ctx, request.GetSpace(), wanted) {
			var response *sharddpb.ChangesResponse
			if err == nil {
				response, err = backend.changesResponse(batch)
			}
			if err == nil {
				err = stream.Send(response)
			}
			if err != nil {
				return s.feedFailure(ctx, err)
			}
		}
		return nil
	})
}

// feedFailure returns the error that ends a feed's stream.
func (s *Server) feedFailure(ctx context.Context, err error) error {
	switch why := refusal.From(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case why != nil:
		return why
	case errors.Is(err, calling.ErrNotApplied):
		return refusal.New(refusal.Unavailable, "node %s cannot read the changes: %v", s.self.Node.GetName(), err)
	default:
		return err
	}
}

func (b *Backend) changesResponse(batch machine.Batch) (*sharddpb.ChangesResponse, error) {
	response := &sharddpb.ChangesResponse{Cursor: string(batch.Cursor())}
	for _, c := range batch.Changes {
		m := b.Machines[c.Machine]
		if m == nil {
			return nil, refusal.New(refusal.Unavailable, "node %s was built without machine %q: ask a node that has it", b.name(), c.Machine)
		}
		change := changeInJSON(m, c)
		if size := change.SizeVT(); size > maxChangeJSONBytes {
			return nil, refusal.New(refusal.Invalid, "the change of key %.128q at revision %d is %d bytes as JSON, over the limit of %d: "+
				"read it in Go, or start from a snapshot", c.Key, c.Revision, size, maxChangeJSONBytes)
		}
		response.Changes = append(response.Changes, change)
	}
	return response, nil
}

func changeInJSON(m *definition.Machine, c machine.Change) *sharddpb.Change {
	var set []fieldjson.Field
	var unset []string
	for _, f := range c.Fields {
		if f.Value == nil {
			unset = append(unset, f.Name)
		} else {
			set = append(set, fieldjson.Field(f))
		}
	}
	change := &sharddpb.Change{
		Key: []byte(c.Key), Revision: c.Revision, Time: c.Time.UnixMicro(), Operation: c.Operation,
		SetJson: string(fieldjson.Append(nil, m, set)), UnsetJson: string(fieldjson.AppendNames(nil, m, unset)),
		Deleted: c.Deleted, Cleared: c.Cleared && !c.Deleted,
	}
	if change.GetCleared() {
		change.UnsetJson = allUnset(m)
	}
	return change
}

// allUnset names each of a machine's values and tables, so that a reader which knows only of unset replays a clearing too.
func allUnset(m *definition.Machine) string {
	all := map[string]*struct{}{}
	for _, name := range m.Claimed("field") {
		all[name] = nil
	}
	text, _ := json.Marshal(all) // Such a map always encodes.
	return string(text)
}
