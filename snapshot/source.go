package snapshot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// ErrNoShard means that the node holds no state for the group.
var ErrNoShard = statedb.ErrNoShard

// maxMarks is well above the chunks that a connection can have in flight, and so lose.
const maxMarks = 64

// Source makes the chunks of one snapshot.
type Source struct {
	export *statedb.Export
	stream stream
	// number is the next chunk's, and made is the most that it has been. chunks is how many there
	// are in all, and zero until that is known.
	number, made, chunks ChunkNumber
	// taken is the bytes that have left the stream.
	taken int64
	// marks is the start of the stream, and then the latest places that it was filled from. They let
	// lost chunks be read again, so that none has to be kept.
	marks []mark
	// drained is set once the export has nothing more.
	drained, closed bool
}

// mark is the export's cursor at an offset in the stream.
type mark struct {
	offset int64
	cursor statedb.Cursor
}

// Open takes a view of the group's shard, to be cut into chunks that carry chunkBytes each.
func Open(db *statedb.DB, group base.GroupID, chunkBytes int) (*Source, error) {
	if chunkBytes <= 0 {
		return nil, fmt.Errorf("a snapshot's chunk size must be positive, not %d", chunkBytes)
	}
	export, err := db.Export(group)
	if err != nil {
		return nil, err
	}
	return &Source{export: export, stream: stream{chunkBytes: chunkBytes}, marks: []mark{{0, export.Cursor()}}}, nil
}

// State returns the state to offer, which the caller must not change.
func (s *Source) State() *pb.ShardState { return s.export.State() }

// Next returns the next chunk, which the caller owns, or io.EOF after the last. There is at least one.
func (s *Source) Next() ([]byte, error) {
	if s.closed {
		return nil, fs.ErrClosed
	}
	if s.chunks > 0 && s.number == s.chunks {
		return nil, io.EOF
	}
	payload, err := s.take(s.stream.chunkBytes)
	if err != nil {
		return nil, err
	}
	s.number++
	s.made = max(s.made, s.number)
	if s.drained && s.stream.unsent.Len() == 0 {
		s.chunks = s.number
	}
	return encodeChunk(s.State(), s.number-1, s.number == s.chunks, payload), nil
}

// Rewind goes back to the start of the view, for a reader of batches or digests.
func (s *Source) Rewind() {
	s.export.Return(s.marks[0].cursor)
	s.drained = false
}

// seek makes number the next chunk. All before it must have been made.
func (s *Source) seek(number ChunkNumber) error {
	switch {
	case s.closed:
		return fs.ErrClosed
	case number > s.made:
		return corruptf("the receiver claims %d chunks, and only %d were sent", number, s.made)
	case number == s.number:
		return nil
	}
	offset := int64(number) * int64(s.stream.chunkBytes)
	s.marks = slices.DeleteFunc(s.marks, func(m mark) bool { return m.offset > offset })
	from := s.marks[len(s.marks)-1]
	s.export.Return(from.cursor)
	s.stream.unsent.Reset()
	s.number, s.taken, s.drained = number, from.offset, false
	for s.taken < offset {
		// The stream ends short of offset if the receiver has every chunk.
		if skipped, err := s.take(int(min(offset-s.taken, int64(s.stream.chunkBytes)))); len(skipped) == 0 {
			return err
		}
	}
	return nil
}

// take returns the stream's next n bytes, which is at most a chunk's, or fewer at its end.
func (s *Source) take(n int) ([]byte, error) {
	if !s.drained && !s.stream.Full() {
		if offset := s.taken + int64(s.stream.unsent.Len()); offset > s.marks[len(s.marks)-1].offset {
			s.marks = append(s.marks, mark{offset, s.export.Cursor()})
			if len(s.marks) > maxMarks {
				s.marks = slices.Delete(s.marks, 1, 2)
			}
		}
		if err := s.fill(&s.stream); err != nil {
			return nil, err
		}
	}
	taken := s.stream.unsent.Next(n)
	s.taken += int64(len(taken))
	return taken, nil
}

// fill passes sink the view's next contents, or returns io.EOF if the last call drained it.
func (s *Source) fill(sink statedb.Sink) (err error) {
	switch {
	case s.closed:
		return fs.ErrClosed
	case s.drained:
		return io.EOF
	}
	s.drained, err = s.export.Fill(sink)
	return err
}

// Close releases the view. It may be called again.
func (s *Source) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	return s.export.Close()
}

// stream is the statedb.Sink that packs records.
type stream struct {
	chunkBytes int
	unsent     bytes.Buffer
}

func (s *stream) Full() bool { return s.unsent.Len() >= s.chunkBytes }

func (s *stream) Key(position base.Position, revision base.Revision) {
	var value [revisionBytes]byte
	binary.LittleEndian.PutUint64(value[:], uint64(revision))
	s.unsent.Write(appendRecord(s.unsent.AvailableBuffer(), kindKey, position, value[:]))
}

func (s *stream) Field(name, value []byte) {
	s.unsent.Grow(recordHeaderBytes + len(name) + len(value))
	s.unsent.Write(appendRecord(s.unsent.AvailableBuffer(), kindField, name, value))
}

func (s *stream) KeyRecord(r statedb.KeyRecord) {
	s.unsent.Write(appendRecord(s.unsent.AvailableBuffer(), recordKind(r.Kind.InSnapshot), r.AppendName(nil), r.AppendValue(nil)))
}

func (s *stream) Change(c statedb.Change) {
	s.unsent.Write(appendRecord(s.unsent.AvailableBuffer(), kindChange, c.AppendName(nil), c.Packed))
}

func (s *stream) Record(client base.ClientID, data []byte) {
	s.unsent.Write(appendRecord(s.unsent.AvailableBuffer(), kindReply, client[:], data))
}
