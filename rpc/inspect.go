package rpc

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/fieldjson"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	defaultInspectedFields = 1000
	maxInspectedFields     = 100_000
	// pageBytes is about the size of a page of an inspection or an export.
	pageBytes = 1 << 20
	// lockPatience is how long an inspection waits for a lock that has changes behind it. Its transaction may have
	// committed, and then they are written within a few round trips.
	lockPatience = 500 * time.Millisecond
)

func (s dataService) Inspect(ctx context.Context, request *sharddpb.InspectRequest) (*sharddpb.InspectResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	from, err := base64.RawURLEncoding.DecodeString(request.GetAfter())
	switch {
	case err != nil || len(from) > base.MaxKeyBytes:
		return nil, refusal.New(refusal.Invalid, `%.64q is not the "next" of an earlier page`, request.GetAfter())
	case request.GetLimit() > maxInspectedFields:
		return nil, refusal.New(refusal.Invalid, "%d fields were asked for, and the limit for a page is %d", request.GetLimit(), maxInspectedFields)
	}
	ctx, done, err := s.spend(ctx, pageBytes)
	if err != nil {
		return nil, err
	}
	defer done()
	space, m, err := backend.keyedSpace(ctx, request.GetSpace(), request.GetKey())
	if err != nil {
		return nil, err
	}
	if m == nil {
		return passToBuildWith[sharddpb.InspectResponse](ctx, backend, space.Machine, peer.Reading, request)
	}
	found, err := backend.inspect(ctx, route.Request{
		Kind: route.Query, Space: space.Name, SpaceID: space.ID, Key: string(request.GetKey()), Operation: wire.OpInspect,
		Argument: wire.Encode(&pb.InspectArgument{From: from, Limit: cmp.Or(request.GetLimit(), defaultInspectedFields)}),
	})
	if err != nil {
		return nil, err
	}
	return showInspection(space, m, found)
}

func (b *Backend) inspect(ctx context.Context, query route.Request) (found *pb.Inspection, _ error) {
	patient, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for range waiting.Attempts(patient, waiting.Backoff{Min: minEntryWait, Max: lockPatience / 8}) {
		outcome := b.callAsNode(ctx, query)
		if refusal.Is(outcome.Err, refusal.UnknownOperation) {
			return nil, refusal.New(refusal.Conflict, "the key's shard is led by a node of an earlier release, which cannot inspect it: upgrade that node")
		} else if outcome.Err != nil {
			_, err := failedCall(outcome.Err)
			return nil, err
		}
		found = new(pb.Inspection)
		if found.UnmarshalVT(outcome.Result) != nil || len(found.GetStored().GetKeys()) != 1 {
			return nil, wire.ErrMalformed
		}
		if !found.GetLockWrites() {
			break
		}
	}
	return found, nil
}

func showInspection(space base.Space, m *definition.Machine, found *pb.Inspection) (*sharddpb.InspectResponse, error) {
	stored := found.GetStored()
	key, fields := stored.GetKeys()[0], fieldjson.Begin(nil, m)
	for _, f := range key.GetFields() {
		fields.Add(string(f.GetName()), f.GetValue())
	}
	shown := &sharddpb.InspectResponse{
		Key: key.GetKey(), Revision: key.GetRevision(), FieldsJson: string(fields.End()),
		Next:   base64.RawURLEncoding.EncodeToString(found.GetNext()),
		Timers: showTimed(stored.GetTimers()), IdempotencyKeys: showTimed(stored.GetMemos()), Abridged: found.GetAbridged(),
	}
	for _, record := range stored.GetLocks() {
		lock, _, err := wire.DecodeLock(record.GetValue())
		if err != nil {
			return nil, err
		}
		shown.Lock = &sharddpb.InspectResponse_Lock{Transaction: hex.EncodeToString(lock.ID.Tag()), Since: record.GetTime(), Writes: found.GetLockWrites()}
	}
	for _, record := range append(stored.GetOutbox(), stored.GetDelayed()...) {
		message, err := showMessage(base.Address{Space: space.ID, Key: string(key.GetKey())}, record)
		if err != nil {
			return nil, err
		}
		shown.Outbox = append(shown.Outbox, message)
	}
	return shown, nil
}

func showTimed(records []*sharddpb.Batch_Annex) (shown []*sharddpb.InspectResponse_Timed) {
	for _, r := range records {
		shown = append(shown, &sharddpb.InspectResponse_Timed{Name: text(string(r.GetName())), Time: r.GetTime()})
	}
	return shown
}

func showMessage(at base.Address, record *sharddpb.Batch_Annex) (*sharddpb.InspectResponse_Message, error) {
	var m pb.Message
	if err := m.UnmarshalVT(record.GetValue()); err != nil {
		return nil, err
	}
	shown := &sharddpb.InspectResponse_Message{
		State: "delayed", ToSpace: m.GetToSpace(), ToKey: m.GetTo().GetKey(), Operation: m.GetOperation(),
		Time: record.GetTime(), Why: text(m.GetWhy()),
	}
	if number, waits := wire.WaitingNumber(string(record.GetName())); waits {
		shown.State, shown.Id = "waiting", wire.MessageID{At: at, Number: number}.String()
	} else if number, failed := wire.FailedNumber(string(record.GetName())); failed {
		shown.State, shown.Id = "failed", wire.MessageID{At: at, Number: number}.String()
	}
	return shown, nil
}
