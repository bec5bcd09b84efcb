// Package bar decides which calls may not run, because they have crashed or hung a node. It does no I/O.
//
// An incident is one node's evidence against one call. A node keeps its incidents on disk and tells all its
// peers of them, until the controller has folded them into that call's row of the layout. The peers pass them on
// to the controller, in case that node is lost first. Meanwhile every node does the same folding for itself, in
// its [Docket], so that a bar holds while the controller is down.
// The result is a [Set], which appliers ask before each handler. Package slot finds the evidence.
//
// These always hold:
//   - An incident counts once, however often it is told.
//   - One death that nothing explains bars nothing, since it may have been a kill -9.
//   - A bar that rests only on such deaths lapses, unless one node died twice in the same entry of a log.
//   - A bar holds only on nodes that run the build which earned it.
//   - Nodes need not agree on the bars. A bar never changes what a committed entry does.
package bar
