package wire

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardd/shardd/internal/base"
)

// A message's number is a revision of its sender's shard. So a key's messages have rising numbers, whatever becomes of
// the shard, and nothing has to count them.
//
// The name of an OutboxRecord says what it holds:
//
//	'm' number[8]       a pb.Message that waits to be delivered
//	'p' space[8] key    the sender's pb.Mark for that receiver
//	'x' number[8]       a pb.Message that has failed
//
// A MessageMark is named as the second is, but after the sender. A DelayedMessage, and its timer, are named '~' and
// then a number in 16 hexadecimal digits.
const (
	waitingTag = 'm'
	pairTag    = 'p'
	failedTag  = 'x'

	// BuiltInTimers sorts after the name of every timer that a machine can have, and starts those of the others.
	BuiltInTimers = "~"
)

// Forever is the time of a MessageMark that must not lapse.
const Forever base.Time = maxCounter

func numberedName(tag byte, number base.Revision) string {
	var name [1 + 8]byte
	name[0] = tag
	binary.BigEndian.PutUint64(name[1:], uint64(number))
	return string(name[:])
}

func numberIn(name string, tag byte) (base.Revision, bool) {
	if len(name) != 1+8 || name[0] != tag {
		return 0, false
	}
	return base.Revision(binary.BigEndian.Uint64([]byte(name[1:]))), true
}

// WaitingName names a message that waits to be delivered.
func WaitingName(number base.Revision) string { return numberedName(waitingTag, number) }

// WaitingNumber is the inverse of WaitingName.
func WaitingNumber(name string) (base.Revision, bool) { return numberIn(name, waitingTag) }

// FailedName names a message that has failed.
func FailedName(number base.Revision) string { return numberedName(failedTag, number) }

// FailedNumber is the inverse of FailedName.
func FailedNumber(name string) (base.Revision, bool) { return numberIn(name, failedTag) }

// DelayedName names a message that is not yet due.
func DelayedName(number base.Revision) string {
	return fmt.Sprintf("%s%016x", BuiltInTimers, uint64(number))
}

// PairName names the mark that a key keeps for another.
func PairName(peer base.Address) string {
	return numberedName(pairTag, base.Revision(peer.Space)) + peer.Key
}

// PairOf is the inverse of PairName.
func PairOf(name string) (peer base.Address, ok bool) {
	space, ok := numberIn(name[:min(len(name), 1+8)], pairTag)
	if !ok {
		return peer, false
	}
	return base.Address{Space: base.SpaceID(space), Key: name[1+8:]}, true
}

// MessageID is what an operator calls a message by. It says where the message is kept.
type MessageID struct {
	At     base.Address
	Number base.Revision
}

func (id MessageID) String() string {
	return fmt.Sprintf("%d.%s.%s", id.At.Space, strconv.FormatUint(uint64(id.Number), 36), base64.RawURLEncoding.EncodeToString([]byte(id.At.Key)))
}

// ParseMessageID is the inverse of String.
func ParseMessageID(text string) (id MessageID, ok bool) {
	parts := strings.Split(strings.TrimSpace(text), ".")
	if len(parts) != 3 {
		return id, false
	}
	space, badSpace := strconv.ParseUint(parts[0], 10, 64)
	number, badNumber := strconv.ParseUint(parts[1], 36, 64)
	key, badKey := base64.RawURLEncoding.DecodeString(parts[2])
	id = MessageID{base.Address{Space: base.SpaceID(space), Key: string(key)}, base.Revision(number)}
	return id, badSpace == nil && badNumber == nil && badKey == nil
}
