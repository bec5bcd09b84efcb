// Package ctl is shardctl's command line. It is written on the public client and its Admin, and
// links no part of a node.
//
// A command checks its arguments and reads its input before it dials, so wrong usage never waits
// for a cluster. It prints through output, which keeps tables safe for a terminal and JSON exact.
package ctl
