// Package metrics is what a node tells Prometheus. docs/monitoring.md lists every name.
//
// Nothing here is done for each command. Work is observed once for a parcel, a job or an RPC, and
// state is read from the host when a scrape asks. Every label takes its values from a fixed list, so
// no key, space or shard can add a series. Each node has a registry of its own.
package metrics
