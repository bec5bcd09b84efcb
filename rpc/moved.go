package rpc

import "github.com/shardd/shardd/rpc/peer"

// These types have moved to package peer, and stay here until package node names them there.
type (
	Greeter  = peer.Greeter
	Greeting = peer.Greeting
)

// So have these.
var (
	NewGreeter = peer.NewGreeter
)
