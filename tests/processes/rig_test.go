package processes

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// patience bounds a whole test. It is far more than one needs on a busy machine.
	patience = 4 * time.Minute
	// noElections is an election timeout that no stall of a busy machine reaches.
	noElections = 20 * time.Second
)

// These build a daemon for the first test that needs it.
var hazardd, bankd, faultd func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "processes")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	bankd = sync.OnceValues(func() (string, error) { return proctest.Bankd.Build(context.Background(), dir) })
	faultd = sync.OnceValues(func() (string, error) { return proctest.Faultd.Build(context.Background(), dir) })
	hazardd = sync.OnceValues(func() (string, error) { return proctest.Hazardd.Build(context.Background(), dir) })
	m.Run()
}

// rig is a cluster whose helpers fail the test.
type rig struct {
	*proctest.Cluster
	t     *testing.T
	ctx   context.Context
	admin *client.Admin
}

// newRig starts a cluster in which nothing moves by itself.
func newRig(t *testing.T, nodes int, electionTimeout time.Duration) *rig {
	t.Helper()
	r := startRig(t, bankd, nodes, electionTimeout)
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))
	return r
}

func startRig(t *testing.T, build func() (string, error), nodes int, electionTimeout time.Duration) *rig {
	t.Helper()
	return startRigWith(t, build, proctest.Options{Nodes: nodes, ElectionTimeout: electionTimeout})
}

// startRigWith fills in the options' program and directory.
func startRigWith(t *testing.T, build func() (string, error), options proctest.Options) *rig {
	t.Helper()
	r := &rig{t: t}
	binary, err := build()
	r.must(err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	options.Binary, options.Dir = binary, t.TempDir()
	r.Cluster, err = proctest.Start(ctx, options)
	r.must(err)
	r.admin = r.Client.Admin()
	r.ctx, cancel = r.Watch(ctx)
	t.Cleanup(func() {
		cancel()
		if err := r.Close(); err != nil {
			t.Error(err)
		} else if t.Failed() {
			for _, n := range r.Nodes {
				t.Logf("the log of %s ends:\n%s", n.Name, n.LogTail())
			}
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) finish(op *sharddpb.Operation, err error) {
	r.t.Helper()
	r.must(r.Finish(r.ctx)(op, err))
}

func (r *rig) await(what string, check func() error) {
	r.t.Helper()
	r.must(proctest.Await(r.ctx, what, check))
}

func (r *rig) createSpace(request *sharddpb.CreateSpaceRequest) *client.Space {
	r.t.Helper()
	// A stall can make a node pass for dead, and then the request is refused.
	r.await("the space to be made", func() error { return r.Finish(r.ctx)(r.admin.CreateSpace(r.ctx, request)) })
	return r.Client.Space(request.GetName())
}

// shard returns the shard that holds a key, once it has a leader.
func (r *rig) shard(space, key string) (shard *sharddpb.ShardStatus) {
	r.t.Helper()
	r.await(fmt.Sprintf("a leader for key %q", key), func() error {
		shards, err := r.admin.Shards(r.ctx, &sharddpb.ListShardsRequest{Space: space, Key: []byte(key)})
		if err != nil {
			return err
		}
		if len(shards) != 1 || shards[0].GetLeader() == "" {
			return fmt.Errorf("its shards are %v", shards)
		}
		shard = shards[0]
		return nil
	})
	return shard
}

// replicas returns a shard's replicas by node.
func (r *rig) replicas(shard uint64) map[string]*sharddpb.ReplicaStatus {
	r.t.Helper()
	replicas, err := r.admin.Replicas(r.ctx, shard)
	r.must(err)
	byNode := map[string]*sharddpb.ReplicaStatus{}
	for _, replica := range replicas {
		byNode[replica.GetNode()] = replica
	}
	return byNode
}

// controllerLeader returns the node that leads the controller, once one does.
func (r *rig) controllerLeader() (leader *proctest.Node) {
	r.t.Helper()
	r.await("a leader for the controller", func() error {
		status, err := r.admin.Status(r.ctx)
		if leader = r.Node(status.GetControllerLeader()); err == nil && leader == nil {
			err = fmt.Errorf("the status is %v", status)
		}
		return err
	})
	return leader
}

// bystander returns a node that leads neither the shard nor the controller.
func (r *rig) bystander(shard *sharddpb.ShardStatus) *proctest.Node {
	r.t.Helper()
	controller := r.controllerLeader()
	for _, n := range r.Nodes {
		if n.Name != shard.GetLeader() && n != controller {
			return n
		}
	}
	r.must(errors.New("every node leads something"))
	return nil
}
