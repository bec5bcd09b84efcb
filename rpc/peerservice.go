package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/pb"
)

// peerService is the gRPC service that nodes offer each other. Package peer handles its streams of frames,
// gossip and snapshots. The methods that concern a shard are beside the Admin methods that call them.
type peerService struct {
	pb.UnimplementedPeerServer
	*Server
}

// admitPeer returns the backend, if a node of this cluster made the call.
func (s peerService) admitPeer(ctx context.Context) (*Backend, error) {
	backend := s.backend.Load()
	if backend == nil {
		return nil, s.gate.AdmitPeer(ctx, nil)
	}
	return backend, s.gate.AdmitPeer(ctx, backend.Peers)
}

func (s peerService) Frames(stream pb.Peer_FramesServer) error {
	backend, err := s.admitPeer(stream.Context())
	if err != nil {
		return err
	}
	return backend.Peers.ServeFrames(stream, s.spawnUntilStopped, backend.ElectionTimeout)
}

func (s peerService) Gossip(stream pb.Peer_GossipServer) error {
	backend, err := s.admitPeer(stream.Context())
	if err != nil {
		return err
	}
	return backend.Peers.ServeGossip(stream)
}

func (s peerService) Snapshot(stream pb.Peer_SnapshotServer) error {
	backend, err := s.admitPeer(stream.Context())
	if err != nil {
		return err
	}
	return backend.Peers.ServeSnapshot(stream, s.spawnUntilStopped, backend.StageSnapshot)
}
