package route

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
)

// A cursor lets a scan go on in another request, at any node. It is this in base64, for URLs:
//
//	cursor = space[8] position checksum[4]
//
// The checksum also covers the scan's range. A cursor that was cut short, or is another scan's, would otherwise
// repeat or skip keys without a word.
const (
	cursorSpaceBytes    = 8
	cursorChecksumBytes = 4
)

// Cursor returns the text with which Resume continues after the latest page, or "" if there is no such place: the
// scan is done, or is still to start from the beginning.
func (s *Scan) Cursor() string {
	if s.next == "" {
		return ""
	}
	return s.CursorAt(s.next)
}

// CursorAt returns the text with which Resume continues at a position, such as that of a row which was not used.
func (s *Scan) CursorAt(next base.Position) string {
	packed := append(binary.BigEndian.AppendUint64(nil, uint64(s.space)), next...)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(packed, s.checksum(packed)))
}

// Resume moves a new scan to where a cursor was made.
func (s *Scan) Resume(cursor string) error {
	packed, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(cursor))
	end := len(packed) - cursorChecksumBytes
	if err != nil || end < cursorSpaceBytes || binary.BigEndian.Uint32(packed[end:]) != s.checksum(packed[:end]) {
		return refusal.New(refusal.Invalid, "%.32q is not a cursor of this scan: pass the last page's cursor as it came, with the same prefix", cursor)
	}
	s.space, s.next, s.After = base.SpaceID(binary.BigEndian.Uint64(packed)), base.Position(packed[cursorSpaceBytes:end]), nil
	return nil
}

// Space returns the ID of the space that the scan has read or resumes in, or zero before its first page.
func (s *Scan) Space() base.SpaceID { return s.space }

func (s *Scan) checksum(packed []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(s.Start)), crc32.IEEETable, packed)
}
