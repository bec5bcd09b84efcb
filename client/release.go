package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// releaseTimeout bounds what releasing replies may add to Close.
const releaseTimeout = 250 * time.Millisecond

// releaseReplies tells shards that the client will ask for none of its results again. It follows wait. Every error is
// ignored, since nodes bound the replies of clients that vanish too, and an earlier release refuses the request.
func (l *loop) releaseReplies() {
	if l.local.Node != 0 {
		return // An embedded client closes only because its node is stopping.
	}
	byNode := map[base.NodeID][]*sharddpb.Parcel{}
	for _, send := range l.router.Releases() {
		byNode[send.Node] = append(byNode[send.Node], send.Parcel)
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	var senders sync.WaitGroup
	for node, parcels := range byNode {
		senders.Go(func() { _ = l.sendOnce(ctx, node, parcels) })
	}
	senders.Wait()
}

// sendOnce sends parcels on a stream of their own, and waits until the node has answered them all.
func (l *loop) sendOnce(ctx context.Context, node base.NodeID, parcels []*sharddpb.Parcel) error {
	p, err := l.directory.reach(ctx, node)
	if err != nil {
		return err
	}
	s, err := sharddpb.NewDataClient(p.conn).Stream(p.meant(ctx))
	if err != nil {
		return err
	}
	for some := range slices.Chunk(parcels, base.MaxRequestParcels) {
		if err := s.Send(&sharddpb.StreamRequest{Parcels: some}); err != nil {
			return err
		}
	}
	for err = s.CloseSend(); err == nil; {
		_, err = s.Recv()
	}
	return err
}
