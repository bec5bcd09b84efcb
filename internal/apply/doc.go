// Package apply runs a shard's committed commands, and its queries, against its state.
//
// A Shard has no mutex. Its replica lends it to one goroutine at a time, which is then said to hold its
// apply lock. Its state is the state DB, seen through the write-back layers of package cache:
//
//	the running command's writes → dirty keys → keys in a checkpoint being written → the state DB
//
// An FSM's instance is a cache above all of those, and its image is each replica's own. Everything
// else here that changes state is a function of the log alone.
//
// Methods that take the state DB read it, and so run in jobs; the others do no I/O.
package apply
