package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
)

// Record is what a shard stores about one client:
//
//	low-water birth[8] (seq result)*
type Record struct {
	// LowWater is the lowest Seq that the client may still ask about.
	LowWater base.Seq
	// Birth is the latest birth among the client's commands that ran.
	Birth base.Time
	// Replies are in order of Seq.
	Replies []Reply
}

// Reply is a command's recorded result.
type Reply struct {
	Seq base.Seq
	Result
}

// Encode packs r.
func (r Record) Encode() []byte {
	data := binary.AppendUvarint(nil, uint64(r.LowWater))
	data = binary.LittleEndian.AppendUint64(data, uint64(r.Birth))
	for _, reply := range r.Replies {
		data = AppendResult(binary.AppendUvarint(data, uint64(reply.Seq)), reply.Result)
	}
	return data
}

// DecodeRecord unpacks a record.
func DecodeRecord(data []byte) (Record, error) {
	r := reader{rest: data}
	record := Record{LowWater: base.Seq(r.uvarint()), Birth: base.Time(r.fixed64())}
	for len(r.rest) > 0 {
		reply := Reply{base.Seq(r.uvarint()), Result{Status(r.byte()), r.bytes()}}
		if n := len(record.Replies); n > 0 && reply.Seq <= record.Replies[n-1].Seq {
			r.fail()
		}
		record.Replies = append(record.Replies, reply)
	}
	return record, r.err()
}
