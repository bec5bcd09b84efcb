package proctest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// An Inspector checks a cluster's replicas, once or again and again.
type Inspector struct {
	cluster *Cluster
	// known are the shards at the last inspection. No operation names those that a drop takes.
	known []uint64
	// latest is the last operation that it covered.
	latest uint64
}

// NewInspector returns an Inspector that has seen nothing yet.
func (c *Cluster) NewInspector() *Inspector { return &Inspector{cluster: c} }

// Inspect turns the balancer off and lets the cluster settle. It then checks that the replicas of each
// shard, and of the controller, are the same, and waits for the running nodes to delete every replica
// that is not theirs to hold. It returns how many shards it compared.
func (i *Inspector) Inspect(ctx context.Context) (int, error) {
	c, admin := i.cluster, i.cluster.Client.Admin()
	if err := c.Finish(ctx)(admin.SetBalancer(ctx, &sharddpb.SetBalancerRequest{On: new(false)})); err != nil {
		return 0, err
	}
	if err := c.Settle(ctx); err != nil {
		return 0, err
	}
	holders, err := i.holders(ctx)
	if err != nil {
		return 0, err
	}
	i.known = nil
	for shard, nodes := range holders {
		if len(nodes) > 0 {
			i.known = append(i.known, shard)
			if err := i.verify(ctx, shard); err != nil {
				return 0, err
			}
		}
	}
	for _, n := range c.Nodes {
		if n.state == Running {
			if err := n.awaitTidy(ctx, holders); err != nil {
				return 0, err
			}
		}
	}
	return len(i.known), nil
}

// holders returns the nodes of every shard that has existed since the last inspection.
func (i *Inspector) holders(ctx context.Context) (map[uint64][]string, error) {
	admin := i.cluster.Client.Admin()
	holders := map[uint64][]string{}
	for _, shard := range i.known {
		holders[shard] = nil
	}
	operations, err := i.cluster.OperationsAfter(ctx, i.latest)
	if err != nil {
		return nil, err
	}
	for _, op := range operations {
		holders[op.GetShard()], holders[op.GetRight()] = nil, nil
		i.latest = op.GetId()
	}
	delete(holders, 0)
	shards, err := admin.Shards(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, shard := range shards {
		holders[shard.GetId()] = shard.GetVoters()
	}
	summary, err := admin.Status(ctx)
	holders[uint64(base.ControllerGroup)] = summary.GetControllerVoters()
	return holders, err
}

// verify asks again while a replica is unchecked, as one is that a stall keeps from answering in time.
func (i *Inspector) verify(ctx context.Context, shard uint64) error {
	var result *sharddpb.Verification
	some := func(test func(sharddpb.ReplicaVerdict_Verdict) bool) bool {
		return slices.ContainsFunc(result.GetReplicas(), func(r *sharddpb.ReplicaVerdict) bool { return test(r.GetVerdict()) })
	}
	unchecked := func(v sharddpb.ReplicaVerdict_Verdict) bool { return v == sharddpb.ReplicaVerdict_VERDICT_UNCHECKED }
	differs := func(v sharddpb.ReplicaVerdict_Verdict) bool {
		return v != sharddpb.ReplicaVerdict_VERDICT_SAME && !unchecked(v)
	}
	err := Await(ctx, fmt.Sprint("every replica of shard ", shard, " to be checked"), func() (err error) {
		result, err = i.cluster.Client.Admin().Verify(ctx, &sharddpb.VerifyRequest{Shard: shard}, nil)
		if err == nil && some(unchecked) && !some(differs) {
			err = fmt.Errorf("the result is %v", result)
		}
		return err
	})
	if err == nil && (len(result.GetReplicas()) == 0 || some(differs)) {
		err = fmt.Errorf("shard %d does not verify: %v", shard, result)
	}
	return err
}

// awaitTidy asks the node itself, since the controller knows nothing of a replica left behind.
func (n *Node) awaitTidy(ctx context.Context, holders map[uint64][]string) error {
	conn, err := grpc.NewClient(n.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, shard := range slices.Sorted(maps.Keys(holders)) {
		if slices.Contains(holders[shard], n.Name) {
			continue
		}
		err := Await(ctx, fmt.Sprintf("%s to delete its replica of shard %d, which is on %v", n.Name, shard, holders[shard]), func() error {
			found, err := sharddpb.NewAdminClient(conn).ListReplicas(ctx, &sharddpb.ListReplicasRequest{Local: true, Shard: shard})
			if err == nil {
				return fmt.Errorf("it has %v", found)
			}
			if status.Code(err) == codes.NotFound {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
