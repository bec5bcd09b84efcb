package snapshot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/statedb"
)

// ErrNoShard means that the node holds no state for the group.
var ErrNoShard = statedb.ErrNoShard

// Source makes the chunks of one snapshot.
type Source struct {
	export *statedb.Export
	stream stream
	number uint64
	// drained is set once the export has nothing more, and ended once the last chunk is out.
	drained, ended bool
	closed         bool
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
	return &Source{export: export, stream: stream{chunkBytes: chunkBytes}}, nil
}

// State returns the state to offer, which the caller must not change.
func (s *Source) State() *pb.ShardState { return s.export.State() }

// Next returns the next chunk, which the caller owns, or io.EOF after the last. There is at least one.
func (s *Source) Next() ([]byte, error) {
	if s.closed {
		return nil, fs.ErrClosed
	}
	if s.ended {
		return nil, io.EOF
	}
	if !s.drained && !s.stream.Full() {
		drained, err := s.export.Fill(&s.stream)
		if err != nil {
			return nil, err
		}
		s.drained = drained
	}
	payload := s.stream.unsent.Next(s.stream.chunkBytes)
	s.ended = s.drained && s.stream.unsent.Len() == 0
	s.number++
	return encodeChunk(s.State(), s.number-1, s.ended, payload), nil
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

func (s *stream) Record(client base.ClientID, data []byte) {
	s.unsent.Write(appendRecord(s.unsent.AvailableBuffer(), kindReply, client[:], data))
}
