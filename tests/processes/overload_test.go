package processes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// The crowd is ten times the benchmark's 1,024 callers. It has several times as many bytes to
	// write at once as a shard accepts, and enough clients to get them all to the leader.
	crowdClients    = 32
	crowdCallers    = 10_240
	crowdWrites     = 2
	crowdValueBytes = 4 << 10

	// The deaf client asks for a value again and again: 64 GiB of replies, if a node would take it all.
	deafValueBytes = 1 << 20
	deafRequests   = 64 << 10

	// maxResidentBytes bounds a node's peak. Pebble's memtables and caches may take about 350 MiB.
	// Dirty keys, entries, parcels and replies may take 300, which the garbage collector doubles.
	// The rest is margin for a collector that falls behind.
	maxResidentBytes = 1280 << 20
)

func TestOverloadIsPushedBackWithBoundedMemoryAndNoElection(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector multiplies a node's memory")
	}
	r := newRig(t, 3, noElections)
	store := kv.NewStore(r.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"}))
	deafKey := fmt.Sprintf("%01024d", 0) // long, so that requests soon fill the socket's buffers
	_, err := store.Put(r.ctx, deafKey, make([]byte, deafValueBytes))
	r.must(err)
	r.must(r.Settle(r.ctx))
	shard := r.shard("kv", deafKey)
	before := r.terms(uint64(base.ControllerGroup), shard.GetId())

	var stores []*kv.Store
	for range crowdClients {
		c, err := r.Dial(r.ctx)
		r.must(err)
		defer c.Close()
		stores = append(stores, kv.NewStore(c.Space("kv")))
	}
	r.bystander(shard).Pause()
	deaf := r.startDeafClient(r.Node(shard.GetLeader()), shard.GetId(), deafKey)
	// Being pushed back makes a caller wait. It does not make its call fail.
	r.must(crowd(r.ctx, stores))

	if sent := deaf.sent.Load(); sent == deafRequests {
		t.Errorf("the leader took all %d requests of a client that reads no reply", sent)
	}
	t.Logf("the deaf client was stopped after %d requests", deaf.sent.Load())
	r.must(deaf.readUntilBusy())

	r.must(r.Restore(r.ctx))
	r.must(r.Settle(r.ctx))
	if after := r.terms(uint64(base.ControllerGroup), shard.GetId()); !maps.Equal(before, after) {
		t.Errorf("there was an election: the terms were %v, and are %v", before, after)
	}
	for _, n := range r.Nodes {
		peak, err := n.PeakMemory()
		if errors.Is(err, errors.ErrUnsupported) {
			t.Skip("all else holds, but this system does not tell a process's peak memory")
		}
		r.must(err)
		t.Logf("%s peaked at %d MiB", n.Name, peak>>20)
		if peak > maxResidentBytes {
			t.Errorf("%s passed the bound of %d MiB", n.Name, maxResidentBytes>>20)
		}
	}
}

// terms returns the term of every replica of the shards.
func (r *rig) terms(shards ...uint64) map[string]uint64 {
	terms := map[string]uint64{}
	for _, shard := range shards {
		for node, replica := range r.replicas(shard) {
			terms[fmt.Sprintf("shard %d on %s", shard, node)] = replica.GetTerm()
		}
	}
	return terms
}

func crowd(ctx context.Context, stores []*kv.Store) error {
	value := make([]byte, crowdValueBytes)
	rand.Read(value)
	callers, ctx := errgroup.WithContext(ctx)
	for i := range crowdCallers {
		callers.Go(func() error {
			for range crowdWrites {
				if _, err := stores[i%len(stores)].Put(ctx, fmt.Sprint("caller-", i), value); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return callers.Wait()
}

// deafClient sends queries on a stream of its own, and does not read.
type deafClient struct {
	stream grpc.BidiStreamingClient[sharddpb.StreamRequest, sharddpb.StreamResponse]
	sent   atomic.Int64
	hangUp context.CancelFunc
}

func (r *rig) startDeafClient(n *proctest.Node, shard uint64, key string) *deafClient {
	conn, err := grpc.NewClient(n.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(base.MaxMessageBytes)))
	r.must(err)
	ctx, hangUp := context.WithCancel(r.ctx)
	d := &deafClient{hangUp: hangUp}
	var sender errgroup.Group
	r.t.Cleanup(func() {
		_ = conn.Close()
		_ = sender.Wait() // A stream's failure shows when it is read.
	})
	d.stream, err = sharddpb.NewDataClient(conn).Stream(ctx)
	r.must(err)
	query := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, "get", key, []byte("{}"))
	sender.Go(func() error {
		for id := range uint64(deafRequests) {
			parcel := &sharddpb.Parcel{Id: id + 1, Shard: shard, Machine: "kv", Queries: query}
			if err := d.stream.Send(&sharddpb.StreamRequest{Parcels: []*sharddpb.Parcel{parcel}}); err != nil {
				return err
			}
			d.sent.Add(1)
		}
		return nil
	})
	return d
}

// readUntilBusy reads at last, until it has seen both the value and a refusal in place of it.
func (d *deafClient) readUntilBusy() error {
	defer d.hangUp()
	for served, busy := false, false; !served || !busy; {
		response, err := d.stream.Recv()
		if err != nil {
			return fmt.Errorf("the deaf client's stream ended (served: %v, told that the node is busy: %v): %w", served, busy, err)
		}
		for _, receipt := range response.GetReceipts() {
			served = served || len(receipt.GetResults()) > deafValueBytes
			busy = busy || receipt.GetRefusal().GetCode() == refusal.Busy
		}
	}
	return nil
}
