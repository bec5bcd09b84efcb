// Package watch holds the calls that wait for a key to change, and decides which of them to wake. It knows
// nothing of Raft or of shards.
//
// Watches of equal calls form a class. A class is either blocked or in doubt:
//
//   - A blocked class would wait if it ran now. It costs nothing until a field that it read is written, or
//     the time that it asked for comes. Then it is in doubt.
//   - A class in doubt is probed, once for all its watches. If it would wait, it is blocked again. If it
//     would return without writing, all its watches are woken. If it would write, they take turns.
//
// No wake-up is lost, since only a probe takes a class with watches out of doubt, and a key with a class in
// doubt always has a probe or an alarm to come. Nothing depends on what a woken client does.
//
// A watch leaves its Table exactly once: when it is woken, when its time is up, when it is cancelled, or when
// the whole table is emptied. Whichever method removes it returns it, and the caller then owes it an answer.
package watch
