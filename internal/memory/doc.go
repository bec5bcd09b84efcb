// Package memory divides a node's one budget for memory among everything that holds any.
//
// These always hold:
//   - The shares are ceilings. Nothing is allocated until a load needs it.
//   - No share grows past the size at which it stops making the node faster, except those that bound a count:
//     connections, clients' reply records and timers.
//   - All the shares together leave room for what they do not count: the program, handlers at work, and garbage.
//
// The package does no I/O. Package detect finds out how much memory there is.
package memory
