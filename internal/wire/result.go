package wire

import (
	"encoding/binary"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// Status is how one call ended. The values are stored and sent, so they never change.
type Status uint8

// These are a command's outcome. They are recorded, so every attempt gets the same answer,
// whatever became of the attempts before it.
const (
	// OK carries the handler's result.
	OK Status = iota
	// Failed carries the handler's error, packed by Failure. It wrote nothing.
	Failed
	// Panicked carries the text of the handler's panic. It wrote nothing.
	Panicked
	// Invalid carries, as text, why the call cannot run: its argument does not decode, or it
	// passed a limit. It wrote nothing.
	Invalid
	// Waiting means that the handler wants to be run again, as a new call, once its key has changed
	// or a time has come. It wrote nothing. A handler returns Wait, and a client gets Waited.
	Waiting
)

// These say nothing about the command's earlier attempts, and are not recorded.
const (
	// WrongShard means that the shard does not own the key, and did not run this attempt.
	WrongShard Status = iota + 16
	// BadBirth means that the command was born before the shard's horizon or far in its future,
	// and this attempt did not run. It carries the shard's time, packed by BirthRefusal.
	BadBirth
	// Forgotten means that the command is numbered below its client's low-water mark.
	Forgotten
	// Again means that there was no room for the result. It promises nothing else, and the client
	// sends the call again.
	Again
)

// Result is a call's status and what that status carries. A receipt holds one for each call of the
// section, in order, each as a status byte and a byte string.
type Result struct {
	Status Status
	Value  []byte
}

// AppendResult packs r.
func AppendResult(dst []byte, r Result) []byte {
	return appendBytes(append(dst, byte(r.Status)), r.Value)
}

// NextResult unpacks the first result in packed, and returns what follows it.
func NextResult(packed []byte) (Result, []byte, error) {
	r := reader{rest: packed}
	result := Result{Status: Status(r.byte()), Value: r.bytes()}
	return result, r.rest, r.err()
}

// Failure is the result of a handler's error. name is the error's registered text, or empty if it
// has none, and text is its whole message.
func Failure(name, text string) Result {
	return Result{Status: Failed, Value: append(appendBytes(nil, name), text...)}
}

// Failure unpacks a Failed result.
func (r Result) Failure() (name, text string) {
	in := reader{rest: r.Value}
	name = string(in.bytes())
	return name, string(in.rest)
}

// BirthRefusal is the result that refuses a command's birth time.
func BirthRefusal(shardTime base.Time) Result {
	return Result{Status: BadBirth, Value: binary.LittleEndian.AppendUint64(nil, uint64(shardTime))}
}

// ShardTime unpacks a BadBirth result.
func (r Result) ShardTime() base.Time {
	in := reader{rest: r.Value}
	return base.Time(in.fixed64())
}

// Wait is what a handler returns to wait for its key, until a time if that is not zero.
func Wait(until base.Time) Result {
	return Result{Status: Waiting, Value: binary.LittleEndian.AppendUint64(nil, uint64(until))}
}

// Until unpacks a result made by Wait.
func (r Result) Until() base.Time { return r.ShardTime() }

// MaxWait is the longest that a call waits before its handler is run again. It bounds how long a
// node holds a wait for a client that has gone.
const MaxWait = 10 * time.Minute

// MaxWatchedArgumentBytes bounds the argument of a call that a watch names, which a leader holds while it waits.
const MaxWatchedArgumentBytes = 16 << 10

// A call that the shard holds up is told that it waits, with one of these in place of the revision that it saw. Its
// watch then ends when the obstacle has gone, whatever becomes of the key's revision.
const (
	// AwaitsLock is for a plain call on a locked key, and AwaitsTurn for a transaction's.
	AwaitsLock base.Revision = 1<<64 - 1 - iota
	AwaitsTurn
	// AwaitsOutbox is for a command whose messages cannot be taken now.
	AwaitsOutbox
)

// Obstructed reports whether seen is one of those, and no revision.
func Obstructed(seen base.Revision) bool { return seen >= AwaitsOutbox }

// Waited is a Wait as the client gets it: the revision that the handler saw, and for how long to
// wait, which does not depend on the client's clock.
func Waited(seen base.Revision, wait time.Duration) Result {
	value := binary.AppendUvarint(nil, uint64(seen))
	return Result{Status: Waiting, Value: binary.AppendUvarint(value, uint64(wait.Microseconds()))}
}

// Waited unpacks a result made by Waited.
func (r Result) Waited() (seen base.Revision, wait time.Duration) {
	in := reader{rest: r.Value}
	seen = base.Revision(in.uvarint())
	return seen, time.Duration(min(in.uvarint(), uint64(MaxWait.Microseconds()))) * time.Microsecond
}
