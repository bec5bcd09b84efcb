// Package bulk is the caller's side of an export and an import, which the Go client and the HTTP routes share. It moves
// lines between a stream and the nodes, a page at a time, and reads none of them.
package bulk
