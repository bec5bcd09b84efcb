package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
)

// A section is the calls that one client sends to one shard at one time. The client packs it, and
// a section of commands reaches the log as it is:
//
//	section = client[16] low-water call*
//	call    = seq birth[8] operation key argument idempotency-key
//
// Numbers are uvarints, and byte strings have their length before them. Queries leave the client,
// low-water mark, seq and birth zero. A section of commands with no call only raises its client's mark.

// Call is one command or query. Its slices alias the section.
type Call struct {
	Seq       base.Seq
	Birth     base.Time
	Operation []byte
	Key       []byte
	Argument  []byte
	// IdempotencyKey is empty if the call has none.
	IdempotencyKey []byte
}

// BeginSection appends a section's header. lowWater is the lowest Seq that the client still waits for.
func BeginSection(dst []byte, client base.ClientID, lowWater base.Seq) []byte {
	return binary.AppendUvarint(append(dst, client[:]...), uint64(lowWater))
}

// AppendCall adds a call to the section in dst.
func AppendCall(dst []byte, seq base.Seq, birth base.Time, operation, key string, argument []byte) []byte {
	return AppendIdempotentCall(dst, seq, birth, operation, key, argument, "")
}

// AppendIdempotentCall is AppendCall for a command that may have an idempotency key.
func AppendIdempotentCall(dst []byte, seq base.Seq, birth base.Time, operation, key string, argument []byte, idempotencyKey string) []byte {
	dst = binary.AppendUvarint(dst, uint64(seq))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(birth))
	dst = appendBytes(appendBytes(appendBytes(dst, operation), key), argument)
	return appendBytes(dst, idempotencyKey)
}

// Section reads a section's calls in order.
type Section struct {
	Client   base.ClientID
	LowWater base.Seq
	r        reader
}

// ReadSection starts reading packed.
func ReadSection(packed []byte) Section {
	s := Section{r: reader{rest: packed}}
	copy(s.Client[:], s.r.take(uint64(len(s.Client))))
	s.LowWater = base.Seq(s.r.uvarint())
	return s
}

// Next reads a call into c. It returns false at the end, and when Err has something to say.
func (s *Section) Next(c *Call) bool {
	if len(s.r.rest) == 0 {
		return false
	}
	c.Seq = base.Seq(s.r.uvarint())
	c.Birth = base.Time(s.r.fixed64())
	c.Operation = s.r.bytes()
	c.Key = s.r.bytes()
	c.Argument = s.r.bytes()
	c.IdempotencyKey = s.r.bytes()
	return !s.r.bad
}

// Empty reports whether no call is left to read.
func (s *Section) Empty() bool { return len(s.r.rest) == 0 }

// Err reports whether what was read so far was malformed.
func (s *Section) Err() error { return s.r.err() }
