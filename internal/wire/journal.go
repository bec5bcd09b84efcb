package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
)

// JournalRow is an FSM's command, with all that running it again needs:
//
//	time[8] result[8] version build <operation> <key> argument...
type JournalRow struct {
	Time base.Time
	// Result is a hash of what the command returned.
	Result uint64
	// Version is the shard's, and Build that of the build that ran the command.
	Version, Build           base.Version
	Operation, Key, Argument []byte
}

// Encode returns the stored form.
func (j JournalRow) Encode() []byte {
	const framing = 32
	dst := make([]byte, 0, framing+len(j.Operation)+len(j.Key)+len(j.Argument))
	dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(j.Time)), j.Result)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(j.Version)), uint64(j.Build))
	return append(appendBytes(appendBytes(dst, j.Operation), j.Key), j.Argument...)
}

// DecodeJournalRow is the inverse of Encode. The row aliases data.
func DecodeJournalRow(data []byte) (JournalRow, error) {
	r := reader{rest: data}
	row := JournalRow{
		Time: base.Time(r.fixed64()), Result: r.fixed64(), Version: base.Version(r.uvarint()), Build: base.Version(r.uvarint()),
		Operation: r.bytes(), Key: r.bytes(),
	}
	row.Argument = r.rest
	return row, r.err()
}
