// Package rpc is the gRPC services on a node's one port. It decides nothing about Raft or shards. What
// arrives is checked and unpacked here, and then handed to the node's loop. The connections between nodes
// belong to package peer.
//
// These always hold:
//   - The loop never waits for this package.
//   - Everything that waits for the loop is under a byte budget. Past it a stream is not read, or its
//     parcels are refused as busy, so its sender is pushed back.
//   - A request is forwarded at most once and never repeated. If the reply to a change is lost, the
//     caller is told that the outcome is uncertain.
//
// Start at Server in server.go. Then, by subject:
//
//	the node           backend.go, loop.go
//	who may call       intercept.go, access.go, rules.go, seats.go
//	in which spaces    limits.go, limitrequests.go, limitresponses.go, limitparcels.go
//	Data               data.go, stream.go, intake.go, usage.go, call.go, call_local.go
//	Admin              admin.go, controller.go, replicas.go, backup.go, recovery.go
//	to a shard         shardcaller.go, verify.go, digest.go, rebuild.go
//	between nodes      peerservice.go, forward.go
package rpc
