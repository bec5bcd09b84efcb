//go:build ignore

// This file, orders.go and ledger.go are the server that is measured: shardd, with one more machine.
// They are built in the root module, so with its versions, and the harness does not link a node.
package main

import "github.com/shardd/shardd"

func main() { shardd.Main(orders) }
