// Package peer is the transport between nodes: who a node is, where the others are, and the connections
// that carry frames, snapshots, gossip and forwarded calls. It decides nothing about Raft or shards.
//
// A lane is one connection to one peer. There are two to each peer, so that heartbeats and votes never
// wait behind entries. Package rpc owns the port, and hands this package the calls that are meant for it.
//
// These always hold:
//   - The loop never waits for this package. What it sends is queued, or dropped if the queue is
//     full, and is packed by another goroutine.
//   - The frames that wait for the loop are under a byte budget for each kind of lane. Past it a
//     stream is not read, so its sender is pushed back.
//   - A call from a peer names the cluster and node that it means to reach, and its sender. So a
//     wrong address can cost time, and never delivers anything to the wrong node.
//
// Start at Peers in peers.go. Then, by subject:
//
//	who calls whom     identity.go, origin.go, gate.go, standing.go, clusterversion.go, twins.go
//	frames             lane.go, queue.go, frames.go, dial.go
//	other calls        snapshot.go, forward.go, digests.go
//	finding peers      greet.go, resolve.go, directory.go, card.go, gossip.go, gossip_transport.go
package peer
