package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxCuts bounds how often a backup starts again because every replica of some shard has lost its view.
	maxCuts = 5
	// viewRounds is for how many intervals between renewals a view is looked for before it counts as lost.
	viewRounds = 2
	// cutLimit bounds one attempt at a cut. Its node ends one that makes no progress much sooner.
	cutLimit = 10 * time.Minute
)

var errViewLost = errors.New("every node that had a shard's view has restarted or gone")

// copyMoment copies the spaces as they were at one moment, and leaves out any that was dropped before it.
func (c *copier) copyMoment(ctx context.Context, blueprints []*sharddpb.Blueprint) (saved []*sharddpb.SavedSpace, err error) {
	for range maxCuts {
		saved, err = c.copyCut(ctx, blueprints)
		if !errors.Is(err, errViewLost) {
			break
		}
		for _, space := range saved {
			if err := c.writer.Remove(space.GetParts()...); err != nil {
				return nil, err
			}
		}
		c.parts, c.keys = 0, 0
	}
	return saved, err
}

// copyCut returns what it has written even if it fails.
func (c *copier) copyCut(ctx context.Context, blueprints []*sharddpb.Blueprint) (saved []*sharddpb.SavedSpace, _ error) {
	cut, err := c.cut(ctx, blueprints)
	if err != nil {
		return nil, err
	}
	defer c.keep(ctx, cut)()
	c.shards, c.decisions = uint64(len(cut.GetViews())), backup.NewDecisions(cut.GetCommitted())
	views := cut.GetViews()
	for _, blueprint := range blueprints {
		space := &sharddpb.SavedSpace{Blueprint: blueprint}
		for ; len(views) > 0 && views[0].GetSpace() == blueprint.GetSpace().GetId(); views = views[1:] {
			part, err := c.copyView(ctx, blueprint.GetSpace(), cut, views[0])
			if err != nil {
				return append(saved, space), fmt.Errorf("space %q: %w", blueprint.GetSpace().GetName(), err)
			}
			space.Parts = append(space.Parts, part)
		}
		if len(space.GetParts()) > 0 {
			saved = append(saved, space)
		}
	}
	return saved, nil
}

func (c *copier) cut(ctx context.Context, blueprints []*sharddpb.Blueprint) (cut *sharddpb.CutResponse, _ error) {
	request, began := new(sharddpb.CutRequest), time.Now()
	for _, blueprint := range blueprints {
		request.Spaces = append(request.Spaces, blueprint.GetSpace().GetId())
	}
	_, err := c.client.run(ctx, unaryCall{long: true, attempt: func(ctx context.Context, p peer) (err error) {
		c.watch.allow(cutLimit)
		cut, err = sharddpb.NewAdminClient(p.conn).Cut(ctx, request)
		if err != nil {
			c.watch.allow(stallLimit - time.Since(began))
		} else {
			c.watch.allow(stallLimit)
		}
		request.Attempt++
		return err
	}})
	return cut, err
}

// keep renews a cut's views until the function that it returns is called, which lets them go.
func (c *copier) keep(ctx context.Context, cut *sharddpb.CutResponse) (end func()) {
	every := time.Duration(cut.GetKeepEveryUs()) * time.Microsecond
	tell := func(ctx context.Context, end bool) {
		ctx, cancel := context.WithTimeout(ctx, every)
		defer cancel()
		// The views outlast several renewals that fail, and end by themselves.
		_, _, _ = ask(ctx, c.client.Admin(), sharddpb.AdminClient.KeepCut, &sharddpb.KeepCutRequest{Cut: cut.GetCut(), End: end})
	}
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-time.After(every):
				tell(renewing, false)
			case <-renewing.Done():
				return
			}
		}
	})
	return func() {
		stop()
		renewer.Wait()
		tell(context.WithoutCancel(ctx), true)
	}
}

// copyView reads a view from whichever of its nodes still has it. One that is cut short is read again from its start.
func (c *copier) copyView(ctx context.Context, space *sharddpb.Space, cut *sharddpb.CutResponse, view *sharddpb.CutResponse_View) (*sharddpb.Part, error) {
	patience := viewRounds * time.Duration(cut.GetKeepEveryUs()) * time.Microsecond
	looking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The time runs only while no node is sending.
	giveUp := time.AfterFunc(patience, func() { stop(errViewLost) })
	defer giveUp.Stop()
	first, _ := c.client.directory.whereabouts(base.NodeID(view.GetNodes()[int(c.parts)%len(view.GetNodes())]))
	var part *sharddpb.Part
	var fault error
	_, err := c.client.run(looking, unaryCall{long: true, first: first, attempt: func(ctx context.Context, p peer) error {
		if !slices.Contains(view.GetNodes(), p.hello.GetNode().GetId()) {
			return errors.New("it holds no replica of the shard")
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := sharddpb.NewAdminClient(p.conn).Export(ctx, &sharddpb.ExportRequest{Cut: cut.GetCut(), View: view})
		if err != nil {
			return err
		}
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		giveUp.Stop()
		defer giveUp.Reset(patience)
		part, err, fault = c.copyPart(space, response, stream)
		return err
	}})
	if err := errors.Join(err, fault); err != nil {
		return nil, err
	}
	return part, nil
}
