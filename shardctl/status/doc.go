// Package status tells operators what a View shows: the cluster's health, what is wrong and what to do about
// it, and the lists of nodes, spaces, shards, machines and operations.
//
// It decides nothing, and no decision depends on it. Every node answers from its own copy of the layout, but
// only the controller's leader hears from the shards, so no other node calls the cluster healthy.
package status
