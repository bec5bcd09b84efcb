package rpc

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/verify"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	verifyProgressInterval = 250 * time.Millisecond
	// verifyTimeouts is how many election timeouts a shard gets to find a leader, and then a replica
	// to reach the pin. It is well inside the time for which replicas keep a view.
	verifyTimeouts = 10
	// maxPins bounds the entries that one comparison adds to a log.
	maxPins = 5

	minVerifyWait = 2 * time.Millisecond
	maxVerifyWait = 200 * time.Millisecond
)

func (s adminService) Verify(request *sharddpb.VerifyRequest, stream grpc.ServerStreamingServer[sharddpb.VerifyResponse]) error {
	backend, err := s.member()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	v := &verifier{shardCaller: shardCaller{Backend: backend, group: base.GroupID(request.GetShard())}}
	if err := v.lookUp(ctx); err != nil {
		return err
	}
	var result *sharddpb.Verification
	ended := s.spawnUntilStopped(func() (err error) {
		result, err = v.run(ctx)
		return err
	})
	progress := time.NewTicker(verifyProgressInterval)
	defer progress.Stop()
	for {
		select {
		case <-progress.C:
			if err := stream.Send(&sharddpb.VerifyResponse{Keys: v.keys.Load()}); err != nil {
				return err
			}
		case err := <-ended:
			if err != nil {
				return err
			}
			return stream.Send(&sharddpb.VerifyResponse{Keys: result.GetKeys(), Result: result})
		}
	}
}

// verifier compares the replicas of one shard.
type verifier struct {
	shardCaller
	keys atomic.Uint64
}

// run fails only if the shard is gone or the caller is. Replicas that cannot be read are a result.
func (v *verifier) run(ctx context.Context) (*sharddpb.Verification, error) {
	for pins := 1; ; pins++ {
		var pin *pb.PinShardResponse
		err := v.persist(ctx, func() (again bool, err error) {
			if err := v.lookUp(ctx); err != nil {
				return false, err
			}
			pin, err = v.pin(ctx)
			return err != nil, err
		})
		if refusal.Is(err, refusal.NotFound) {
			return nil, err
		} else if err != nil {
			// The replicas could not be brought to one index.
			return v.result(0, verify.Replicas(v.shard.Config, v.Peers.Name, err)), ctx.Err()
		}
		replicas := v.open(ctx, pin)
		// A replica misses a pin when a snapshot takes it past the entry, when the entry is lost in
		// an election, or when a move adds or removes it just then.
		again := pins < maxPins && slices.ContainsFunc(replicas, func(r *verify.Replica) bool {
			return refusal.Is(r.Err(), refusal.Conflict) || refusal.Is(r.Err(), refusal.WrongShard)
		})
		if !again {
			verify.Compare(v.shard.Space, replicas, &v.keys)
		}
		for _, r := range replicas {
			r.Close()
		}
		if !again || !waiting.Sleep(ctx, maxVerifyWait) {
			return v.result(pin.GetIndex(), replicas), ctx.Err()
		}
	}
}

func (v *verifier) pin(ctx context.Context) (pin *pb.PinShardResponse, err error) {
	err = v.onLeader(0, func(node base.NodeID) (err error) {
		pin, err = v.pinOn(ctx, node, v.group)
		return err
	})
	return pin, err
}

// open returns the replicas that hold a pin, each with its first page or the reason why it has none.
func (v *verifier) open(ctx context.Context, pin *pb.PinShardResponse) []*verify.Replica {
	request := &pb.DigestRequest{Shard: uint64(v.group), Index: pin.GetIndex()}
	replicas := verify.Replicas(wire.ConfigOf(pin.GetConfig()), v.Peers.Name, nil)
	var opening sync.WaitGroup
	for _, r := range replicas {
		opening.Go(func() {
			// The replica keeps the last error.
			_ = v.persist(ctx, func() (again bool, err error) {
				err = r.Open(func() (verify.Pages, error) { return v.digestsOn(ctx, r.Node, request) })
				return refusal.Is(err, refusal.Busy), err
			})
		})
	}
	opening.Wait()
	return replicas
}

func (v *verifier) result(index uint64, replicas []*verify.Replica) *sharddpb.Verification {
	verdicts, shard := verify.Verdicts(replicas, wire.DescriptorProto(v.shard))
	return &sharddpb.Verification{
		Shard: uint64(v.group), Index: index, Keys: v.keys.Load(), Replicas: verdicts,
		Space: shard.GetSpace(), Start: shard.GetStart(), End: shard.GetEnd(),
	}
}
