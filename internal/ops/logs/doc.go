// Package logs stands between a node and wherever its log goes.
//
// What always holds:
//
//   - A destination that blocks, is slow or fails costs the callers of a Queue at most a fiftieth of
//     their time, and a bounded amount of memory.
//   - While the destination keeps up, a line has been written by the time its call returns. So a
//     process that crashes next has not lost it.
//   - A line that is not written is counted, and the count is reported once lines get through again.
//   - Attributes that are marked as users' data stay hidden, unless ShowPrivate is used.
package logs
