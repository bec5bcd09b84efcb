// Package refusal is the platform's way of saying no, as a Go error that keeps its code across gRPC.
// A machine's own error is never one: that is a command's result.
//
// Every code but Uncertain promises that the attempt which it answers changed nothing. Callers retry
// on that promise, so code that cannot tell must say Uncertain.
package refusal
