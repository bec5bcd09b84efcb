// Package proctest builds shardd and runs it as real processes on free loopback ports. The tests in
// tests/processes, tests/chaos and tests/upgrade rest on it.
//
// A Cluster signals only processes that it started, and none outlives Close. On Linux none outlives
// the program either, however that ends. A node that exits without being told to is a failure.
//
// SIGKILL leaves the page cache intact, so nothing here shows that a write was synced. The simulator
// and the storage tests do that.
package proctest
