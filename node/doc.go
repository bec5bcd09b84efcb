// Package node runs one shardd node, in the daemon or inside another program.
//
//	n, err := node.Start(ctx, node.Config{Name: "n1", Data: "/var/lib/bank", Machines: []*machine.Machine{bank.Machine}})
//	if err != nil {
//		return err
//	}
//	defer n.Close()
//	_, err = n.Client().Admin().Init(ctx, client.InitOptions{Nodes: 1}) // founds a cluster, unless there is one
//
// It installs no signal handler and sets no global.
//
// A node's decisions are all made in package host, which does no I/O. This package supplies the
// rest: one loop that feeds the host events and carries out its effects, the workers that run its
// jobs, the clock, and the way into a cluster. What always holds:
//
//   - Only the loop touches the host, and the loop waits for nothing but its next event.
//   - A failed write or sync stops the node. Err says why.
//   - An empty node never founds a cluster unasked, and a data directory never changes cluster.
//   - Close waits for every goroutine that the node started. If one is stuck in a handler or a
//     sync, Close gives up after ten seconds and says so.
package node
