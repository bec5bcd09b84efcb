// Package lineage finds out whether a node's directory has been replaced by an older copy of itself.
// Such a node has forgotten votes and entries that it promised to keep. Nothing in the directory shows
// this, so the node's peers remember for it.
//
// Each start of a node draws a random token. The node keeps a Record of its starts, with how far its
// log had come at the end of each. Its peers keep the latest Moment that they know of it. At a start,
// the node asks every peer for that moment and looks for it in its record. If all are there, it has the
// peers store the new start in their place. If one is missing, the node has gone back in time.
//
// What always holds:
//   - A node tells a peer only of starts and commits that are on its disk. So no crash makes it lack one.
//   - A node works with a peer only once it has passed all that the peer remembers, and the peer has
//     stored its start. A peer whose build remembers nothing is exempt.
//   - A peer forgets a moment only when the node says that it has been through it.
//   - A node that has gone back works with nobody, and stores that finding before it stops.
//
// A peer stores how far a node's log has come within half a second of hearing it. A copy from the node's last run is
// therefore missed if the peers heard nothing later, or crashed before they had stored it.
//
// The package does no I/O. The host feeds a Tracker, and carries out its Effects.
package lineage
