package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/client"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// readyTimeout bounds founding the cluster and making its spaces, which takes about a second.
	readyTimeout = time.Minute
	readyPoll    = 25 * time.Millisecond
)

// makeReady founds the cluster if it is new, gives each machine a space unless one has its name,
// and waits until every shard has a leader. It returns the machines' spaces.
func makeReady(ctx context.Context, addresses []string, leases bool) (_ []*sharddpb.Space, err error) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	c, err := client.Dial(ctx, client.Config{Endpoints: addresses})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	admin := c.Admin()
	if _, err := admin.Init(ctx, client.InitOptions{Nodes: len(addresses), Leases: leases}); err != nil {
		return nil, err
	}
	spaces, err := makeSpaces(ctx, admin)
	if err != nil {
		return nil, err
	}
	for {
		status, err := admin.Status(ctx)
		if err != nil || status.GetHealthy() {
			return spaces, err
		}
		select {
		case <-time.After(readyPoll):
		case <-ctx.Done():
			return nil, errors.New(strings.Join(status.GetProblems(), "; "))
		}
	}
}

func makeSpaces(ctx context.Context, admin *client.Admin) ([]*sharddpb.Space, error) {
	nodes, err := admin.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	existing, err := admin.Spaces(ctx)
	if err != nil {
		return nil, err
	}
	var spaces []*sharddpb.Space
	for _, name := range nodes[0].GetNode().GetMachines() {
		i := slices.IndexFunc(existing, func(s *sharddpb.SpaceStatus) bool { return s.GetSpace().GetName() == name })
		if i >= 0 {
			spaces = append(spaces, existing[i].GetSpace())
			continue
		}
		op, err := admin.CreateSpace(ctx, &sharddpb.CreateSpaceRequest{Name: name, Machine: name})
		if err == nil {
			_, err = admin.Wait(ctx, op.GetId(), nil)
		}
		if err != nil {
			return nil, fmt.Errorf("creating space %q: %w", name, err)
		}
		spaces = append(spaces, &sharddpb.Space{Name: name, Machine: name})
	}
	return spaces, nil
}
