// Package view is the JSON form of what a cluster says about itself. shardctl prints these types and
// the HTTP API serves them, so the two cannot drift apart. Scripts rely on the fields' names.
//
// Lists are never null, and bytes that are not UTF-8 come under their name with _base64 added.
package view
