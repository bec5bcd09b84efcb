package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// The name of a LockRecord says what it holds:
//
//	""              the key's lock, and then its first intent
//	'i' number[4]   a later intent, counting from 1
//	't' id[16]      a pb.TransactionRecord
//
// An intent is the effects of one call, packed as a delta's are but with no keys in them. It is empty for a call that
// had none. The messages among them have no number yet, and so no name. An intent can also hold a timer that came due
// while the key was locked, which has a value to tell it from one that the transaction set.
const (
	LockName = ""

	intentTag      = 'i'
	transactionTag = 't'
)

// SuspendedTimer is the value of such a timer.
const SuspendedTimer = "s"

// IntentName names one of a lock's later intents.
func IntentName(number int) string {
	return string(binary.BigEndian.AppendUint32([]byte{intentTag}, uint32(number)))
}

// IsIntent reports whether name is from IntentName.
func IsIntent(name string) bool { return len(name) == 1+4 && name[0] == intentTag }

// TransactionName names a transaction's record.
func TransactionName(id base.TransactionID) string { return string(transactionTag) + string(id[:]) }

// TransactionOf is the inverse of TransactionName.
func TransactionOf(name string) (id base.TransactionID, ok bool) {
	if len(name) != 1+len(id) || name[0] != transactionTag {
		return id, false
	}
	copy(id[:], name[1:])
	return id, true
}

// Lock says which transaction holds a key:
//
//	id[16] age[8] taken[8] decision[1] home-space home-key
type Lock struct {
	ID  base.TransactionID
	Age base.Time
	// Taken is the shard's revision just before the lock was taken.
	Taken base.Revision
	Home  base.Address
	// Decision is pending unless the lock comes from a backup. It then has no home to ask.
	Decision pb.Decision
}

// Encode packs the lock and its first intent.
func (l *Lock) Encode(intent []byte) []byte {
	const fixedBytes = len(l.ID) + 8 + 8 + 1 + 2*binary.MaxVarintLen64
	data := append(make([]byte, 0, fixedBytes+len(l.Home.Key)+len(intent)), l.ID[:]...)
	data = binary.LittleEndian.AppendUint64(data, uint64(l.Age))
	data = binary.LittleEndian.AppendUint64(data, uint64(l.Taken))
	data = binary.AppendUvarint(append(data, byte(l.Decision)), uint64(l.Home.Space))
	return append(appendBytes(data, l.Home.Key), intent...)
}

// DecodeLock is the inverse of Encode. The intent aliases data.
func DecodeLock(data []byte) (l Lock, intent []byte, _ error) {
	r := reader{rest: data}
	copy(l.ID[:], r.take(uint64(len(l.ID))))
	l.Age, l.Taken, l.Decision = base.Time(r.fixed64()), base.Revision(r.fixed64()), pb.Decision(r.byte())
	l.Home = base.Address{Space: base.SpaceID(r.uvarint()), Key: string(r.bytes())}
	r.require(l.Decision <= Aborted)
	return l, r.rest, r.err()
}

// AddressOf is the inverse of AddressProto.
func AddressOf(p *pb.Address) base.Address {
	return base.Address{Space: base.SpaceID(p.GetSpace()), Key: string(p.GetKey())}
}

// AddressProto returns the form that is stored and sent.
func AddressProto(a base.Address) *pb.Address {
	return &pb.Address{Space: uint64(a.Space), Key: []byte(a.Key)}
}
