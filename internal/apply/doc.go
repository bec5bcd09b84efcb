// Package apply runs a shard's commands and queries, and applies its committed entries.
//
// A keyed shard's leader evaluates commands, which makes a delta (evaluate.go), and every replica applies that delta
// once it is committed (delta.go). In an FSM, in the controller and under the first format, the log holds the commands
// themselves, and every replica runs them (commands.go).
//
// A Shard has no mutex. Its replica lends it to one goroutine at a time, which is then said to hold its
// apply lock. Its state is the state DB, seen through the write-back layers of package cache:
//
//	the running command's writes → pending deltas → dirty keys → keys in a checkpoint being written → the state DB
//
// Messages and transactions are carried out by built-in commands (builtin.go), which only a leader runs, like any
// others. Start at send.go and at locks.go. Package agenda says which of them a shard has to call on other shards.
//
// Only evaluation sees pending deltas. An FSM's instance is a cache above all of those, and its image is each
// replica's own. The rest of the applied state is a function of the log alone.
//
// Methods that take the state DB read it, and so run in jobs; the others do no I/O.
package apply
