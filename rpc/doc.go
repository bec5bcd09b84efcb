// Package rpc is a node's side of the network: the gRPC services on its one port (Server), and its
// connections to the other nodes (Peers). It decides nothing about Raft or shards. What arrives is
// checked and unpacked here, then handed to the node's loop.
//
// What always holds:
//
//   - The loop never waits for this package. What it sends is queued, or dropped if the queue is
//     full, and is packed by another goroutine.
//   - Everything that waits for the loop is under a byte budget. Past it a stream is not read, so
//     its sender is pushed back. Heartbeats and votes have their own connection and budget.
//   - A call from a peer names the cluster and node that it means to reach, and its sender. So a
//     wrong address can cost time, and never delivers anything to the wrong node.
//   - A request is forwarded at most once and never repeated. If the reply to a change is lost, the
//     caller is told that the outcome is uncertain.
//
// Start at Server in server.go, or at Peers in peers.go. Then, by subject:
//
//	the node           backend.go, loop.go
//	who may call       intercept.go, identity.go, standing.go, access.go, rules.go
//	Data               data.go, stream.go, usage.go, call.go, call_local.go
//	Admin              admin.go, controller.go, replicas.go, backup.go, recovery.go
//	to a shard         shardcaller.go, verify.go, digest.go, compare.go, rebuild.go
//	between peers      lane.go, queue.go, frames.go, snapshot.go, forward.go, dial.go, faulty.go
//	finding peers      greet.go, directory.go, card.go, gossip.go, gossip_transport.go
package rpc
