// Package daemon is shardd's command line: serve runs one node, and dev runs a whole cluster in one
// process, with a prompt that injects faults. Both are written on package node. Signals are handled
// here, and nowhere below.
package daemon
