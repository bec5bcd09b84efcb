// Package proctest builds shardd and runs it as real processes on free loopback ports. Its own tests
// hold the whole product to its promises that way, and package chaos rests on it.
//
// A Cluster signals only processes that it started, and none outlives Close. On Linux none outlives
// the program either, however that ends. A node that exits without being told to is a failure.
//
// SIGKILL leaves the page cache intact, so nothing here shows that a write was synced. The simulator
// and the storage tests do that.
package proctest
