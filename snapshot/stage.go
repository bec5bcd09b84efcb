package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

var (
	errUnfinished = errors.New("the snapshot is not fully staged")
	errGone       = errors.New("the snapshot was already installed or discarded")
)

// Stage receives one snapshot. It must end with Install or Discard.
type Stage struct {
	state    *pb.ShardState
	shard    base.Descriptor
	contents *statedb.Import
	// buckets are those in which the shard has changes.
	buckets []base.Time

	number ChunkNumber
	// partial is the start of a record whose end is in a later chunk.
	partial bytes.Buffer
	// previous and previousName describe the last record, and previousKey is the name of the last key.
	previous     recordKind
	previousName []byte
	previousKey  base.Position

	// ended is set by the last chunk, and finished by Finish.
	ended, finished bool
	// err is the first failure, after which only Discard works.
	err error
}

// NewStage prepares to receive the snapshot that was offered with state. Its files' names start
// with path, which must be on db's file system.
func NewStage(db *statedb.DB, path string, state *pb.ShardState) (*Stage, error) {
	shard := wire.DescriptorOf(state.GetShard())
	if shard.Group == 0 || !shard.Span.Contains(shard.Span.Start) {
		return nil, corruptf("it is offered for shard %d with the span %q", shard.Group, shard.Span)
	}
	state = proto.CloneOf(state)
	return &Stage{state: state, shard: shard, contents: db.NewImport(path, state), buckets: statedb.BucketsOf(state)}, nil
}

// Add takes the next chunk, and does not keep it.
func (s *Stage) Add(chunk []byte) error {
	if s.err == nil {
		s.err = s.add(chunk)
	}
	return s.err
}

// Finish checks that the whole snapshot has come, and syncs its files.
func (s *Stage) Finish() error {
	switch {
	case s.err != nil:
	case !s.ended:
		s.err = corruptf("it was cut off after %d chunks", s.number)
	default:
		s.err = s.contents.Finish()
	}
	s.finished = s.err == nil
	return s.err
}

// Install replaces, in one durable step, all of span and the group's state and reply records with
// the snapshot. span must cover the snapshot's own. Only the state DB's one writer may call it.
// The absorbed groups, which the shard has merged away, end in the same step. Whatever happens, the
// files are removed.
func (s *Stage) Install(span base.Span, absorbed ...base.GroupID) error {
	err := s.err
	if err == nil && !s.finished {
		err = errUnfinished
	}
	if err == nil {
		err = s.contents.Install(span, absorbed...)
	}
	return errors.Join(err, s.Discard())
}

// Discard removes the files. It may be called at any time, and again.
func (s *Stage) Discard() error {
	s.err = errGone
	return s.contents.Discard()
}

func (s *Stage) add(chunk []byte) error {
	if s.ended {
		return corruptf("a chunk follows the last")
	}
	payload, last, err := decodeChunk(s.state, s.number, chunk)
	if err != nil {
		return err
	}
	s.number++
	s.partial.Write(payload)
	for {
		r, size, err := nextRecord(s.partial.Bytes())
		if err != nil {
			return err
		}
		if size == 0 {
			break
		}
		if err := s.take(r); err != nil {
			return err
		}
		s.partial.Next(size)
	}
	s.ended = last
	if last && s.partial.Len() > 0 {
		return corruptf("it ends inside a record")
	}
	return nil
}

func (s *Stage) take(r record) error {
	if !s.follows(r) {
		return corruptf("a record of kind %d, named %.64q, is out of place", r.kind, r.name)
	}
	s.previous, s.previousName = r.kind, append(s.previousName[:0], r.name...)
	switch r.kind {
	case kindKey:
		position := base.Position(r.name)
		s.previousKey = position
		if len(r.value) != revisionBytes || !s.owns(position) {
			return corruptf("the key at %.64q is malformed, or outside the shard", position)
		}
		return s.contents.Key(position, base.Revision(binary.LittleEndian.Uint64(r.value)))
	case kindField:
		return s.contents.Field(r.name, r.value)
	case kindReply:
		if len(r.name) != len(base.ClientID{}) {
			return corruptf("a client's ID has %d bytes", len(r.name))
		}
		return s.contents.Record(base.ClientID(r.name), r.value)
	case kindChange:
		c, ok := statedb.UnpackChange(r.name, r.value)
		if _, listed := slices.BinarySearch(s.buckets, c.Bucket); !ok || !listed || !s.owns(c.Position) {
			return corruptf("the change %.64q is malformed, or outside the shard", r.name)
		}
		return s.contents.Change(c)
	default:
		kind := wire.KeyRecordKinds[r.kind.place()-1]
		taken, ok := statedb.UnpackKeyRecord(kind, r.name, r.value)
		if !ok || !s.owns(taken.Position) {
			return corruptf("the %s %.64q is malformed, or outside the shard", kind.Noun, r.name)
		}
		return s.contents.KeyRecord(taken)
	}
}

// owns reports whether a key of the shard can be at position.
func (s *Stage) owns(position base.Position) bool {
	return s.shard.Span.Contains(position) && (!s.shard.Space.Hashed || len(position) >= base.HashBytes)
}

// follows reports whether r is of a known kind, and may come after the records so far.
func (s *Stage) follows(r record) bool {
	rises := r.kind == s.previous && bytes.Compare(r.name, s.previousName) > 0
	switch r.kind {
	case kindKey:
		return s.previous == 0 || s.previous <= kindField && base.Position(r.name) > s.previousKey
	case kindField:
		return s.previous == kindKey || rises
	default:
		return r.kind.place() > s.previous.place() || r.kind.place() > 0 && rises
	}
}
