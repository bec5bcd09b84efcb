package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/tracecontext"
)

// Callers' trace contexts travel beside a section and never in it, so no log holds them:
//
//	traces        = (call context)*
//	message-trace = since[8] context
//	context       = trace-id[16] span-id[8] flags[1] <state>
//
// A call goes by its place in the section, from zero, and the places rise. What is malformed is ignored, with all that
// follows it, since a trace must never fail a call.

// CallTraceBytes is the most that AppendCallTrace adds for a context.
func CallTraceBytes(c *tracecontext.Context) int {
	return len(c.Trace) + len(c.Span) + 1 + 2*binary.MaxVarintLen16 + len(c.State)
}

// AppendCallTrace adds a call's context to a parcel's traces.
func AppendCallTrace(dst []byte, call int, c *tracecontext.Context) []byte {
	return appendContext(binary.AppendUvarint(dst, uint64(call)), c)
}

// CallTraces reads a parcel's traces.
type CallTraces struct{ r reader }

// ReadCallTraces starts reading packed, which may be empty.
func ReadCallTraces(packed []byte) CallTraces { return CallTraces{reader{rest: packed}} }

// Of returns the context of a call, or nil if it has none. Calls must be asked about in their order.
func (t *CallTraces) Of(call int) *tracecontext.Context {
	for len(t.r.rest) > 0 {
		next := t.r
		place := next.uvarint()
		if place > uint64(call) {
			break
		}
		c := next.context()
		t.r = next
		if place == uint64(call) {
			return c
		}
	}
	return nil
}

// MessageTrace packs the trace of a message: the context of the handler that sent it, and since when it has been due.
func MessageTrace(c *tracecontext.Context, since base.Time) []byte {
	return appendContext(binary.LittleEndian.AppendUint64(nil, uint64(since)), c)
}

// ReadMessageTrace is the inverse of MessageTrace. The context is nil if the message has none.
func ReadMessageTrace(packed []byte) (_ *tracecontext.Context, since base.Time) {
	r := reader{rest: packed}
	since = base.Time(r.fixed64())
	return r.context(), since
}

func appendContext(dst []byte, c *tracecontext.Context) []byte {
	dst = append(append(dst, c.Trace[:]...), c.Span[:]...)
	return appendBytes(append(dst, byte(c.Flags)), c.State)
}

func (r *reader) context() *tracecontext.Context {
	var c tracecontext.Context
	copy(c.Trace[:], r.take(uint64(len(c.Trace))))
	copy(c.Span[:], r.take(uint64(len(c.Span))))
	c.Flags, c.State = tracecontext.Flags(r.byte()), string(r.bytes())
	r.require(c.Valid())
	if r.bad {
		return nil
	}
	return new(c)
}
