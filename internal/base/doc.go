// Package base holds the words that every other package shares: typed IDs, time, positions, spaces,
// memberships, descriptors and limits. docs/concepts.md and docs/architecture.md say what they mean.
//
// It imports no other package of the project and does no I/O. Its types are plain values: the slices
// of a Config are shared between copies, and so are never changed in place.
package base
