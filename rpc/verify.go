package rpc

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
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
	ended := s.spawn(func() (err error) {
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
		case <-s.stopping:
			return s.shuttingDown()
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
			return v.unpinned(err), ctx.Err()
		}
		examinees := v.summon(ctx, pin)
		// A replica misses a pin when a snapshot takes it past the entry, when the entry is lost in
		// an election, or when a move adds or removes it just then.
		again := pins < maxPins && slices.ContainsFunc(examinees, func(e *examinee) bool {
			return refusal.Is(e.failure, refusal.Conflict) || refusal.Is(e.failure, refusal.WrongShard)
		})
		if !again {
			compare(v.shard.Space, examinees, &v.keys)
		}
		for _, e := range examinees {
			e.dismiss()
		}
		if !again || !pause(ctx, maxVerifyWait) {
			return v.result(pin.GetIndex(), examinees), ctx.Err()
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

// summon returns an examinee for each replica, with its first page or the reason why it has none.
func (v *verifier) summon(ctx context.Context, pin *pb.PinShardResponse) []*examinee {
	request := &pb.DigestRequest{Shard: uint64(v.group), Index: pin.GetIndex()}
	var examinees []*examinee
	var opening sync.WaitGroup
	for _, member := range wire.ConfigOf(pin.GetConfig()).Members() {
		e := &examinee{node: v.Peers.name(member.Node)}
		examinees = append(examinees, e)
		opening.Go(func() {
			e.failure = v.persist(ctx, func() (again bool, err error) {
				e.dismiss()
				e.pages, e.failure = v.digestsOn(ctx, member.Node, request)
				e.peek()
				return refusal.Is(e.failure, refusal.Busy), e.failure
			})
		})
	}
	opening.Wait()
	sortByNode(examinees)
	return examinees
}

func (e *examinee) dismiss() {
	if e.pages.close != nil {
		e.pages.close()
	}
}

func sortByNode(examinees []*examinee) {
	slices.SortFunc(examinees, func(a, b *examinee) int { return cmp.Compare(a.node, b.node) })
}

// unpinned is the result for a shard whose replicas could not be brought to one index.
func (v *verifier) unpinned(why error) *sharddpb.Verification {
	var examinees []*examinee
	for _, member := range v.shard.Config.Members() {
		examinees = append(examinees, &examinee{node: v.Peers.name(member.Node), failure: why})
	}
	sortByNode(examinees)
	return v.result(0, examinees)
}

func (v *verifier) result(index uint64, examinees []*examinee) *sharddpb.Verification {
	result := &sharddpb.Verification{Shard: uint64(v.group), Index: index, Keys: v.keys.Load()}
	shard := wire.DescriptorProto(v.shard)
	for _, e := range examinees {
		result.Replicas = append(result.Replicas, e.verdict())
		if e.state != nil {
			shard = e.state.GetShard()
		}
	}
	result.Space, result.Start, result.End = shard.GetSpace(), shard.GetStart(), shard.GetEnd()
	return result
}
