// Package slot finds out which call a process died in, or is stuck in.
//
// Each applier has a Slot, in which it notes a call before it runs the handler. On a real node that memory is
// mapped from a file, which the kernel keeps however the process ends, so a note needs no system call. The next
// start turns what the slots hold, and any crash output, into incidents for package bar.
package slot

import (
	"sync/atomic"
	"unicode/utf8"
	"unsafe"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
)

// Bytes is the size of a slot's memory.
const Bytes = int(unsafe.Sizeof(Slot{}))

// magic begins every slot of this layout. Only the host that wrote a slot reads it, so the byte order is its own.
const magic = 0x31_746f6c_73647273

// Owner says who writes a slot.
type Owner struct {
	// Boot counts the starts of the node.
	Boot  uint64
	Build bar.Build
	// Goroutine is the number by which Go's crash output knows the applier.
	Goroutine uint64
}

// Slot holds the call that one applier is running. Only that applier may call Begin and End.
type Slot struct {
	magic uint64
	owner Owner
	// turn rises at each Begin and each End, so it is odd while a handler runs.
	turn atomic.Uint64

	space                    base.SpaceID
	shard                    base.GroupID
	entry                    base.Index
	operationBytes, keyBytes uint16
	timer                    uint32
	operation                [base.MaxNameBytes]byte
	key                      [base.MaxKeyBytes]byte
}

// New returns an idle slot that lies in memory, which must have Bytes bytes and be aligned to eight.
func New(memory []byte, owner Owner) *Slot {
	s := (*Slot)(unsafe.Pointer((*[Bytes]byte)(memory))) //nolint:gosec // A Slot has no pointers.
	s.turn.Store(0)
	s.magic, s.owner = magic, owner
	return s
}

// Place says where the calls that follow run. Entry is zero unless they are in a committed entry.
func (s *Slot) Place(space base.SpaceID, shard base.GroupID, entry base.Index) {
	s.space, s.shard, s.entry = space, shard, entry
}

// Begin notes a call whose handler is about to run.
func (s *Slot) Begin(operation string, timer bool, key []byte) {
	s.operationBytes = uint16(copy(s.operation[:], operation))
	s.keyBytes = uint16(copy(s.key[:], key))
	s.timer = 0
	if timer {
		s.timer = 1
	}
	s.turn.Add(1)
}

// End notes that the handler has returned.
func (s *Slot) End() { s.turn.Add(1) }

// Turn tells one run of a handler in a slot from all others. It is zero between handlers.
type Turn uint64

// Turn returns the run that is under way. Any goroutine may ask.
func (s *Slot) Turn() Turn {
	if turn := s.turn.Load(); turn%2 == 1 {
		return Turn(turn)
	}
	return 0
}

// Call returns the call of a turn, or false if that is not under way. Any goroutine may ask.
func (s *Slot) Call(turn Turn) (bar.Call, bool) {
	operationBytes, keyBytes := int(s.operationBytes), int(s.keyBytes)
	if turn == 0 || operationBytes > len(s.operation) || keyBytes > len(s.key) {
		return bar.Call{}, false
	}
	call := bar.Call{
		Space: s.space, Operation: string(s.operation[:operationBytes]), Key: string(s.key[:keyBytes]), Timer: s.timer != 0,
	}
	if entry := s.entry; entry != 0 {
		call.Shard, call.Entry = s.shard, entry
	}
	// The applier may have gone on meanwhile. Adding zero keeps the reads above from passing this one.
	return call, Turn(s.turn.Add(0)) == turn && utf8.ValidString(call.Operation)
}
