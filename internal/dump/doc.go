// Package dump is a node's side of an export and an import, whose JSON Lines it writes and reads.
//
// An export has a line for each key that has a field or a timer:
//
//	{"key": "alice", "fields": {"count": 2}, "timers": {"remind": "2030-01-31T09:00:00Z"}}
//
// A key that is not UTF-8 is under "key_base64". A very large key takes several lines, of which all but the first have
// "continues": true, and the last has the timers. A line that holds something which its build's types would refuse has
// "unknown": true, and an import then takes that as it is.
//
// An import that runs a command has lines of {"key": "alice", "arg": 50}.
package dump
