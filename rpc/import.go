package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/dump"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// importCopies is about how many times over a node holds an import's lines: as text, as rows, as calls and in parcels.
	importCopies = 4
	// maxHeldWait spaces the calls for a row that waits, for a lock or for room in an outbox.
	maxHeldWait = 100 * time.Millisecond
)

func (s dataService) Import(ctx context.Context, request *sharddpb.ImportRequest) (*sharddpb.ImportResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	if err := s.admitImport(ctx, request); err != nil {
		return nil, err
	}
	ctx, done, err := s.spend(ctx, importCopies*request.SizeVT())
	if err != nil {
		return nil, err
	}
	defer done()
	space, m, err := backend.keyedSpace(ctx, request.GetSpace(), nil)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return passToBuildWith[sharddpb.ImportResponse](ctx, backend, space.Machine, peer.Effect(!request.GetDryRun()), request)
	}
	if err := backend.requireV2(ctx, "an import"); err != nil {
		return nil, err
	}
	op, err := backend.importedBy(m, request.GetOperation())
	if err != nil {
		return nil, err
	}
	load := dump.NewLoad(m, op, request)
	if err := backend.load(ctx, space, load); err != nil {
		return nil, err
	}
	return load.Response(), nil
}

func (s *Server) admitImport(ctx context.Context, request *sharddpb.ImportRequest) error {
	// Fields that are stored as they come pass by every rule that the machine's handlers keep, as a restore does.
	if request.GetOperation() == "" {
		verdict := s.self.Origin(ctx).RequireIn(request.GetSpace(), certs.Admin, "an import that runs no command")
		if refused := denied(verdict); refused != nil {
			return refused
		}
	}
	switch {
	case request.GetId() == "" && !request.GetDryRun(), len(request.GetId()) > base.MaxIdempotencyKeyBytes:
		return refusal.New(refusal.Invalid, "an import needs an ID of 1 to %d bytes", base.MaxIdempotencyKeyBytes)
	case request.GetFirstLine() == 0:
		return refusal.New(refusal.Invalid, "first_line is not set: lines are counted from 1")
	case request.GetOverwrite() && request.GetOperation() != "":
		return refusal.New(refusal.Invalid, "an import that runs a command cannot be told to overwrite: its handler decides what is written")
	case bytes.Count(request.GetLines(), []byte("\n")) > bulk.MaxLines:
		return refusal.New(refusal.Invalid, "the request has more than the limit of %d lines", bulk.MaxLines)
	}
	return nil
}

// importedBy returns the command that an import names, or nil if it names none.
func (b *Backend) importedBy(m *definition.Machine, name string) (*definition.Operation, error) {
	if name == "" {
		return nil, nil
	}
	op, err := b.operation(m.Name(), name)
	if err == nil && op.Query {
		return nil, refusal.New(refusal.Invalid, "%q is a query, and an import runs only a command; %s", name, m.Offers())
	}
	return op, err
}

// load runs all of a load's rows. If it fails, any of them may have been run.
func (b *Backend) load(ctx context.Context, space base.Space, load *dump.Load) error {
	backoff := waiting.Backoff{Min: minEntryWait, Max: maxHeldWait}
	var wait time.Duration
	for keys := load.Round(); len(keys) > 0; keys = load.Round() {
		calls := make([]route.Call, len(keys))
		for i, k := range keys {
			calls[i].Request = route.Request{Space: space.Name, SpaceID: space.ID, Key: k.Key, Operation: wire.OpImport, Argument: load.Argument(k)}
		}
		if err := b.callAllAsNode(ctx, calls); err != nil {
			return refusal.New(refusal.Uncertain, "%s", text(err.Error()))
		}
		held, err := takeRound(load, keys, calls)
		if err != nil {
			return err
		}
		if held == "" {
			wait = 0
			continue
		}
		wait = backoff.Next(wait)
		if !waiting.Sleep(ctx, wait) {
			return refusal.New(refusal.Uncertain, "%s", text(held))
		}
	}
	return nil
}

// takeRound gives a load its calls' results. It says what one of its rows waits for, if any does.
func takeRound(load *dump.Load, keys []*dump.KeyRows, calls []route.Call) (held string, _ error) {
	for i, k := range keys {
		line, outcome := k.Line(), calls[i].Outcome
		if outcome.Err != nil {
			return "", refusal.New(codeOfLoad(outcome.Err), "line %d: %s", line, cause(outcome.Err, calling.ErrNotApplied))
		}
		why, err := load.Take(k, outcome.Result)
		if err != nil {
			return "", err
		}
		if why != "" {
			held = fmt.Sprintf("line %d waits: %s", k.Line(), why)
		}
	}
	return held, nil
}

// codeOfLoad keeps the code of a refusal that trying again would not mend.
func codeOfLoad(err error) refusal.Code {
	for _, lasting := range []refusal.Code{refusal.Invalid, refusal.NotFound, refusal.DiskFull} {
		if refusal.Is(err, lasting) {
			return lasting
		}
	}
	return refusal.Uncertain
}

// callAllAsNode is callAsNode for many calls, which are under way together. If ctx ends first, the caller must not look
// at them again.
func (b *Backend) callAllAsNode(ctx context.Context, calls []route.Call) error {
	finished, left := make(chan struct{}), len(calls)
	notify := func() {
		left--
		if left == 0 {
			close(finished)
		}
	}
	b.Loop.Post(func() {
		for i := range calls {
			calls[i].Notify = notify
			b.Host.Calls().Start(&calls[i])
		}
	})
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
	}
	obstacle := make(chan error, 1)
	b.Loop.Post(func() {
		var first error
		for i := range calls {
			if first == nil {
				first = b.Host.Obstacle(&calls[i])
			}
			b.Host.Calls().Abandon(&calls[i], ctx.Err())
		}
		obstacle <- first
	})
	return errors.Join(ctx.Err(), <-obstacle)
}
