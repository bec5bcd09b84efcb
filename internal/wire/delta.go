package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/shardd/shardd/internal/base"
)

// A delta is the other form that the data of a raft.EntryCommands can take. It holds what a leader's handlers did,
// and not the calls that they were given:
//
//	delta  = format[1] stamp[8] horizon[8] ahead[8] revision[8] effect*
//	effect = kind[1] ...
//
// The format has deltaBit set. The revision is the shard's before the first effect.
const deltaBit = 0x80

// EffectKind says what an effect does. The values are stored, so they never change.
type EffectKind uint8

const (
	// SetField belongs to the next WriteKey, and holds <name> <value>.
	SetField EffectKind = iota + 1
	// DeleteField belongs to the next WriteKey, and holds <name>.
	DeleteField
	// WriteKey ends one handler's writes, and takes the shard's next revision. It holds flags[1] <key>, then
	// the key's revision if a transaction took that earlier, and then <operation> if a change may be kept.
	WriteKey
	// PutKeyRecord holds prefix[1] <key> <name> time[8] <value>. A time of zero deletes the record.
	PutKeyRecord
	// BeginReplies names the client of the replies that follow. It holds client[16] low-water birth[8].
	BeginReplies
	// AddReply holds seq status[1] <result>.
	AddReply
	// AddKeyRecord is PutKeyRecord for a record that does not exist. One that is soon deleted is then never stored.
	AddKeyRecord
	// TakeRevision holds nothing. It takes the shard's next revision, to number a message or for a transaction's write.
	TakeRevision
)

// These are the flags of WriteKey.
const (
	keyCleared = 1 << iota
	keyEmptied
	keyRevised
	keyNamed
)

// Effect is one effect of a delta. Only the fields that its kind holds are set, and its slices alias the delta.
type Effect struct {
	Kind             EffectKind
	Key, Name, Value []byte
	// Cleared deletes the fields that the key had before. Emptied says that it is left with none.
	Cleared, Emptied bool
	// Revision is zero unless the key's revision was taken earlier.
	Revision base.Revision
	// Operation is the command or the timer that wrote, if the WriteKey names it.
	Operation []byte

	Record *KeyRecordKind
	// Time is the key record's, or the latest birth among the client's commands.
	Time base.Time

	Client base.ClientID
	// Seq is the client's low-water mark, or the number of the command whose reply is Status and Value.
	Seq    base.Seq
	Status Status
}

// IsDelta reports whether the data of a raft.EntryCommands is a delta.
func IsDelta(data []byte) bool { return len(data) > 0 && data[0]&deltaBit != 0 }

// DeltaWriter packs a delta.
type DeltaWriter struct {
	data []byte
	// effectsAt is where the effects start, and birthAt is where the latest BeginReplies has its birth.
	effectsAt, birthAt int
}

// BeginDelta starts a delta in buffer, whose contents it overwrites.
func BeginDelta(buffer []byte, head Head, revision base.Revision) DeltaWriter {
	data := head.appendTo(buffer[:0], deltaBit)
	data = binary.LittleEndian.AppendUint64(data, uint64(revision))
	return DeltaWriter{data: data, effectsAt: len(data)}
}

// EffectBytes is the size of the effects so far.
func (w *DeltaWriter) EffectBytes() int { return len(w.data) - w.effectsAt }

// Field sets a field or, if value is nil, deletes it.
func (w *DeltaWriter) Field(name string, value []byte) {
	w.data = AppendChangedField(w.data, name, value)
}

// Write is how one handler's writes end.
type Write struct {
	Cleared, Emptied bool
	// Revision is zero unless it was taken earlier, and Operation is empty if no change will be kept.
	Revision  base.Revision
	Operation string
}

// Key says whose fields those were.
func (w *DeltaWriter) Key(key []byte, write Write) {
	var flags byte
	if write.Revision != 0 {
		flags |= keyRevised
	}
	if write.Cleared {
		flags |= keyCleared
	}
	if write.Emptied {
		flags |= keyEmptied
	}
	if write.Operation != "" {
		flags |= keyNamed
	}
	w.data = appendBytes(append(w.data, byte(WriteKey), flags), key)
	if write.Revision != 0 {
		w.data = binary.AppendUvarint(w.data, uint64(write.Revision))
	}
	if write.Operation != "" {
		w.data = appendBytes(w.data, write.Operation)
	}
}

// TakeRevision takes the shard's next revision.
func (w *DeltaWriter) TakeRevision() { w.data = append(w.data, byte(TakeRevision)) }

// KeyRecord writes a key record or, if its time is zero, deletes it.
func (w *DeltaWriter) KeyRecord(kind *KeyRecordKind, key, name string, time base.Time, value []byte) {
	w.keyRecord(PutKeyRecord, kind, key, name, time, value)
}

// NewKeyRecord writes a key record that does not exist.
func (w *DeltaWriter) NewKeyRecord(kind *KeyRecordKind, key, name string, time base.Time, value []byte) {
	w.keyRecord(AddKeyRecord, kind, key, name, time, value)
}

func (w *DeltaWriter) keyRecord(effect EffectKind, kind *KeyRecordKind, key, name string, time base.Time, value []byte) {
	w.data = appendBytes(appendBytes(append(w.data, byte(effect), kind.Prefix), key), name)
	w.data = appendBytes(binary.LittleEndian.AppendUint64(w.data, uint64(time)), value)
}

// Client begins a client's replies.
func (w *DeltaWriter) Client(client base.ClientID, lowWater base.Seq) {
	w.data = BeginSection(append(w.data, byte(BeginReplies)), client, lowWater)
	w.birthAt = len(w.data)
	w.data = binary.LittleEndian.AppendUint64(w.data, 0)
}

// Reply records the result of one of that client's commands.
func (w *DeltaWriter) Reply(seq base.Seq, birth base.Time, result Result) {
	latest := w.data[w.birthAt:]
	binary.LittleEndian.PutUint64(latest, uint64(max(birth, base.Time(binary.LittleEndian.Uint64(latest)))))
	w.data = AppendResult(binary.AppendUvarint(append(w.data, byte(AddReply)), uint64(seq)), result)
}

// Bytes returns the delta.
func (w *DeltaWriter) Bytes() []byte { return w.data }

// Delta reads a delta's effects in order. A copy reads on from the same place.
type Delta struct {
	Head
	Revision base.Revision

	r reader
	// inKey is set between a field and its WriteKey, and hasClient from the first BeginReplies on.
	inKey, hasClient bool
}

// ReadDelta starts reading data, for which IsDelta must be true.
func ReadDelta(data []byte) (Delta, error) {
	d := Delta{r: reader{rest: data}}
	var err error
	d.Head, err = d.r.head(deltaBit)
	if err != nil {
		return Delta{}, err
	}
	if d.Format < base.ClusterV2 {
		return Delta{}, fmt.Errorf("it is a delta in format %d, which has none", d.Format)
	}
	d.Revision = base.Revision(d.r.fixed64())
	return d, d.r.err()
}

// ReadEffects starts reading effects that have no head, such as a zero DeltaWriter packs.
func ReadEffects(data []byte) Delta { return Delta{r: reader{rest: data}} }

// Next reads an effect into e. It returns false at the end, and when Err has something to say.
func (d *Delta) Next(e *Effect) bool {
	r := &d.r
	if len(r.rest) == 0 {
		if d.inKey {
			r.fail()
		}
		return false
	}
	e.Kind = EffectKind(r.byte())
	switch e.Kind {
	case SetField:
		e.Name, e.Value, d.inKey = r.bytes(), r.bytes(), true
	case DeleteField:
		e.Name, e.Value, d.inKey = r.bytes(), nil, true
	case WriteKey:
		flags := r.byte()
		e.Cleared, e.Emptied, e.Key, d.inKey = flags&keyCleared != 0, flags&keyEmptied != 0, r.bytes(), false
		r.require(flags&^(keyCleared|keyEmptied|keyRevised|keyNamed) == 0)
		e.Revision, e.Operation = 0, nil
		if flags&keyRevised != 0 {
			e.Revision = base.Revision(r.uvarint())
		}
		if flags&keyNamed != 0 {
			e.Operation = r.bytes()
		}
	case TakeRevision:
	case PutKeyRecord, AddKeyRecord:
		e.Record, e.Key, e.Name, e.Time, e.Value = keyRecordKindOf(r.byte()), r.bytes(), r.bytes(), base.Time(r.fixed64()), r.bytes()
		r.require(e.Record != nil)
	case BeginReplies:
		copy(e.Client[:], r.take(uint64(len(e.Client))))
		e.Seq, e.Time, d.hasClient = base.Seq(r.uvarint()), base.Time(r.fixed64()), true
	case AddReply:
		e.Seq, e.Status, e.Value = base.Seq(r.uvarint()), Status(r.byte()), r.bytes()
		r.require(d.hasClient)
	default:
		r.fail()
	}
	return !r.bad
}

// Err reports whether what was read so far was malformed.
func (d *Delta) Err() error { return d.r.err() }

func keyRecordKindOf(prefix byte) *KeyRecordKind {
	for _, kind := range KeyRecordKinds {
		if kind.Prefix == prefix {
			return kind
		}
	}
	return nil
}
