package memory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/testkit/long"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/codec"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	effectBytes = 1 << 20
	resultBytes = 256 << 10
)

func smallRig(t *testing.T) *rig {
	if testing.Short() {
		t.Skip("the race detector multiplies a node's memory")
	}
	return newRig(t, fmt.Sprintf("export SHARDD_MEMORY=%d", memory.Least))
}

func TestSmallCommandsWithLargeEffectsArePushedBack(t *testing.T) {
	long.Test(t)
	r := smallRig(t)
	r.storeAtOnce(128, effectBytes)
	r.wantPeaksWithin(memory.Least)
}

func TestRepliesOfClientsThatVanishStayWithinTheBudget(t *testing.T) {
	long.Test(t)
	r := smallRig(t)
	r.createSpace("fat")
	r.fetchAndClose(shards)
	r.fetchAndVanish(640, resultBytes)
	r.restart()
	r.wantPeaksWithin(memory.Least)
}

// storeAtOnce sends that many small commands at once, each of which stores size bytes. They write over each other's
// keys, to bound the disk that they take.
func (r *rig) storeAtOnce(commands, size int) {
	keys := (1 << 30) / size
	space := r.createSpace("fat")
	r.each(commands, commands, func(ctx context.Context, i int) error {
		for {
			// On a slow machine a call can wait for longer than shards keep replies. It does no harm to make it again.
			_, err := store.Call(ctx, space, keyIn(i, i%keys), size)
			if err == nil || !strings.Contains(err.Error(), "to be run or recalled") {
				return err
			}
		}
	})
}

// fetchAndClose has that many clients each get one result of resultBytes, and close.
func (r *rig) fetchAndClose(clients int) {
	r.each(clients, 64, func(ctx context.Context, i int) error {
		c, err := r.Dial(ctx)
		if err != nil {
			return err
		}
		result, err := fetch.Call(ctx, c.Space("fat"), keyIn(i, 0), resultBytes)
		if err == nil && len(result) != resultBytes {
			err = fmt.Errorf("the result has %d bytes", len(result))
		}
		return errors.Join(err, c.Close())
	})
}

// fetchAndVanish has that many clients each get one result of that size, and never be heard from again. The real client
// cannot do that short of being killed, so this speaks the protocol.
func (r *rig) fetchAndVanish(clients, size int) {
	conns := map[string]*grpc.ClientConn{}
	for _, n := range r.Nodes {
		conn, err := grpc.NewClient(codec.Target(n.Address), codec.DialOptions()...)
		r.must(err)
		defer conn.Close()
		conns[n.Name] = conn
	}
	// A round is about a megabyte of results.
	perRound := min(max(1, effectBytes/size), 1000)
	rounds := (clients + perRound - 1) / perRound
	r.each(rounds, shards, func(ctx context.Context, round int) error {
		return proctest.Await(ctx, "a shard to answer", func() error {
			key := keyIn(round, 0)
			found, err := r.Client.Admin().Shards(ctx, &sharddpb.ListShardsRequest{Space: "fat", Key: []byte(key)})
			if err != nil || len(found) != 1 || found[0].GetLeader() == "" {
				return fmt.Errorf("key %q is in %v: %w", key, found, err)
			}
			var request sharddpb.StreamRequest
			for range perRound {
				var client base.ClientID
				rand.Read(client[:])
				section := wire.BeginSection(nil, client, 1)
				section = wire.AppendCall(section, 1, base.TimeOf(time.Now()), "fetch", key, strconv.AppendInt(nil, int64(size), 10))
				request.Parcels = append(request.Parcels, &sharddpb.Parcel{Shard: found[0].GetId(), Machine: "fat", Commands: section})
			}
			return exchange(ctx, conns[found[0].GetLeader()], &request, size)
		})
	})
}

// exchange fails unless each of the request's parcels gets a result of that size.
func exchange(ctx context.Context, conn *grpc.ClientConn, request *sharddpb.StreamRequest, size int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := sharddpb.NewDataClient(conn).Stream(ctx)
	if err == nil {
		err = stream.Send(request)
	}
	for left := len(request.GetParcels()); left > 0 && err == nil; {
		var response *sharddpb.StreamResponse
		response, err = stream.Recv()
		for _, receipt := range response.GetReceipts() {
			left--
			if result, _, _ := wire.NextResult(receipt.GetResults()); result.Status != wire.OK || len(result.Value) < size {
				return fmt.Errorf("got status %d with %d bytes, and refusal %v", result.Status, len(result.Value), receipt.GetRefusal())
			}
		}
	}
	return err
}
