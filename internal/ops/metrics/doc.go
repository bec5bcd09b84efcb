// Package metrics is what a node tells Prometheus. docs/monitoring.md lists every name.
//
// No shared counter is touched for each command. Work is observed once for a parcel, a job or an RPC,
// and state is read from the host when a scrape asks. Every label takes its values from a fixed list or
// from the machines in the build, so no key, space, shard or caller can add a series. Each node has a
// registry of its own.
package metrics
