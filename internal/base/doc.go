// Package base holds the words that every other package shares: typed IDs, time, positions, spaces,
// memberships, descriptors and limits. docs/architecture.md says what each one means.
//
// It imports no other package of the project and does no I/O. Its types are plain values: the slices
// of a Config are shared between copies, and so are never changed in place.
package base
