package client

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxRequestBytes is the size past which a message takes no more parcels.
const maxRequestBytes = base.MaxMessageBytes / 4

type stream = grpc.BidiStreamingClient[sharddpb.StreamRequest, sharddpb.StreamResponse]

// link is one stream to one node, from the first parcel for it until it fails. It is never
// reopened, and the loop has one at a time for a node. So when it ends, the parcels in flight to
// that node are exactly those that it was given.
type link struct {
	node base.NodeID
	// outbox is bounded by the router, which hangs up on a node that leaves its budget unanswered.
	outbox *mailbox[*sharddpb.Parcel]
	hangUp context.CancelCauseFunc
}

// link returns the link to node, which it starts if there is none.
func (l *loop) link(node base.NodeID) *link {
	if k := l.links[node]; k != nil {
		return k
	}
	ctx, hangUp := context.WithCancelCause(l.life)
	k := &link{node: node, outbox: newMailbox[*sharddpb.Parcel](), hangUp: hangUp}
	l.links[node] = k
	l.tasks.Go(func() {
		opened, err := l.carry(ctx, k)
		// The router's reason for hanging up, if it did, says more than the cancellation.
		hangUp(err)
		cause := context.Cause(ctx)
		l.post(func() {
			delete(l.links, node)
			if opened {
				l.router.Broken(node, cause)
			} else {
				l.router.Unsent(node, cause)
			}
		})
	})
	return k
}

// carry runs k until it fails. Unless it got as far as being opened, no parcel has left.
func (l *loop) carry(ctx context.Context, k *link) (opened bool, err error) {
	if k.node == l.local.Node {
		return true, l.carryLocally(ctx, k)
	}
	// Opening a stream waits for no answer. The hello does, so that calls for a node that is dead,
	// or is not the one meant, stay unsent and need not end in an unknown outcome.
	p, err := l.directory.reach(ctx, k.node)
	if err != nil {
		return false, err
	}
	s, err := sharddpb.NewDataClient(p.conn).Stream(p.meant(ctx))
	if err != nil {
		return false, explain(p.address, err)
	}

	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() { k.send(ctx, s) })
	for {
		response, err := s.Recv()
		if err != nil {
			k.hangUp(explain(p.address, err))
			return true, err
		}
		l.post(func() {
			for _, receipt := range response.GetReceipts() {
				l.router.Receipt(receipt)
			}
		})
	}
}

// send writes parcels to s until either ends. When Send fails, Recv does too and says why.
func (k *link) send(ctx context.Context, s stream) {
	k.drain(ctx, func(parcels []*sharddpb.Parcel) bool {
		for len(parcels) > 0 {
			count, size := 0, 0
			for count < min(len(parcels), base.MaxRequestParcels) && size < maxRequestBytes {
				size += parcels[count].SizeVT()
				count++
			}
			if s.Send(&sharddpb.StreamRequest{Parcels: parcels[:count]}) != nil {
				return false
			}
			parcels = parcels[count:]
		}
		return true
	})
}

// carryLocally hands parcels to the node that the client is embedded in.
func (l *loop) carryLocally(ctx context.Context, k *link) error {
	reply := func(receipt *sharddpb.Receipt) {
		l.post(func() { l.router.Receipt(receipt) })
	}
	k.drain(ctx, func(parcels []*sharddpb.Parcel) bool {
		for _, parcel := range parcels {
			l.local.Submit(parcel, reply)
		}
		return true
	})
	return ctx.Err()
}

// drain passes the outbox to deliver, a batch at a time, until ctx ends or deliver fails.
func (k *link) drain(ctx context.Context, deliver func([]*sharddpb.Parcel) bool) {
	var parcels []*sharddpb.Parcel
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.outbox.full:
		}
		parcels = k.outbox.take(parcels)
		if !deliver(parcels) {
			return
		}
		clear(parcels)
	}
}
