// Package openfiles shares out the process's limit of open files, between storage and connections.
//
// What always holds:
//
//   - Accepted connections never take the files that storage and outgoing connections need.
//   - A peer or an operator gets in, whatever clients hold. Nobody is known before their first call,
//     so every connection is accepted, as a guest, and an idle guest is closed to make room.
//   - A connection on which a peer's or a client's call is under way is never closed to make room.
package openfiles
