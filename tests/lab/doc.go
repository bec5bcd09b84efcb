//go:build unix

// Command lab runs and checks the steps of docs/lab.md. The Makefile builds what it needs, and runs
// it from the repository's root.
//
//	lab          run the steps on a Compose cluster
//	lab dev      run them on `shardd dev`
//	lab prompt   start the Compose cluster, and take faults from standard input
//	lab relay    carry the nodes' traffic; this is what the relay's container runs
//
// It knows a cluster only through the programs in bin, as a reader of that page does. It removes all
// that it made, however it ends, and touches no container that it did not start.
package main
