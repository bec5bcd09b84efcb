package snapshot

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// A page ends at either bound. The first limits its memory, and the second the time that it takes.
const (
	maxPageRows      = 1024
	maxPageReadBytes = 1 << 20
)

// Digests describes a view by one row for each key, key record, change and reply record, and one for the shard's state.
// Equal contents give equal rows, however they were stored.
type Digests struct {
	source *Source
	rows   digester
}

// Digests reads the view as rows, in place of chunks. The caller still closes s.
func (s *Source) Digests() *Digests {
	return &Digests{source: s, rows: digester{fields: xxhash.New(), fsm: s.State().GetShard().GetSpace().GetFsm()}}
}

// Next returns the next page, or io.EOF after the last, which has the state.
func (d *Digests) Next() (*pb.DigestPage, error) {
	d.rows.done, d.rows.readBytes = nil, 0
	if err := d.source.fill(&d.rows); err != nil {
		return nil, err
	}
	if !d.source.drained {
		return &pb.DigestPage{Rows: d.rows.done}, nil
	}
	// The running digest follows from any other difference, and would hide which replica has none.
	compared := proto.CloneOf(d.source.State())
	compared.Digest = 0
	state, err := compared.MarshalVT()
	if err != nil {
		return nil, fmt.Errorf("encode the shard's state: %w", err)
	}
	d.rows.add(pb.DigestRow_KIND_STATE, nil, state)
	return &pb.DigestPage{Rows: d.rows.done, State: compared}, nil
}

// CompareRows orders rows as Digests returns them: by kind, and then by name.
func CompareRows(a, b *pb.DigestRow) int {
	return cmp.Or(cmp.Compare(rowPlace(a), rowPlace(b)), bytes.Compare(a.GetName(), b.GetName()))
}

// rowPlace orders the kinds of row. Keys are at zero, each kind of key record follows in the order of its
// table, then come the changes, and the other kinds come last in order of number.
func rowPlace(row *pb.DigestRow) int {
	i := slices.IndexFunc(wire.KeyRecordKinds[:], func(kind *wire.KeyRecordKind) bool { return kind.InDigest == row.GetKind() })
	if i >= 0 || row.GetKind() == pb.DigestRow_KIND_KEY {
		return 1 + i
	}
	if row.GetKind() == pb.DigestRow_KIND_CHANGE {
		return 1 + len(wire.KeyRecordKinds)
	}
	return len(wire.KeyRecordKinds) + int(row.GetKind())
}

// DescribeRow names, for an operator, the key, key record or reply record that a row stands for.
func DescribeRow(row *pb.DigestRow) string {
	switch place := rowPlace(row); {
	case place > 0 && place <= len(wire.KeyRecordKinds):
		return fmt.Sprintf("the %s stored as %q", wire.KeyRecordKinds[place-1].Noun, row.GetName())
	case row.GetKind() == pb.DigestRow_KIND_CHANGE:
		return fmt.Sprintf("the change stored as %q", row.GetName())
	case row.GetKind() == pb.DigestRow_KIND_REPLIES:
		return fmt.Sprintf("the record of replies to client %x", row.GetName())
	default:
		return "the key"
	}
}

// digester is the statedb.Sink that makes rows.
type digester struct {
	done      []*pb.DigestRow
	readBytes int
	// key is the row whose fields are being read, which may take many pages.
	key    *pb.DigestRow
	fields *xxhash.Digest
	// fsm leaves fields out. Each replica writes its own image, when it likes and in any order.
	fsm bool
}

func (d *digester) Full() bool { return len(d.done) >= maxPageRows || d.readBytes >= maxPageReadBytes }

func (d *digester) Key(position base.Position, revision base.Revision) {
	d.endKey()
	d.key = &pb.DigestRow{Kind: pb.DigestRow_KIND_KEY, Name: []byte(position), Revision: uint64(revision)}
	d.readBytes += len(position)
}

func (d *digester) Field(name, value []byte) {
	if d.fsm {
		d.readBytes += len(name) + len(value)
		return
	}
	for _, part := range [...][]byte{name, value} {
		// The lengths keep bytes that moved from a name to a value from hashing the same.
		var length [4]byte
		binary.LittleEndian.PutUint32(length[:], uint32(len(part)))
		_, _ = d.fields.Write(length[:]) // A hash's Write never fails.
		_, _ = d.fields.Write(part)
		d.readBytes += len(length) + len(part)
	}
}

func (d *digester) KeyRecord(r statedb.KeyRecord) {
	d.add(r.Kind.InDigest, r.AppendName(nil), r.AppendValue(nil))
}

func (d *digester) Change(c statedb.Change) {
	d.add(pb.DigestRow_KIND_CHANGE, c.AppendName(nil), c.Packed)
}

func (d *digester) Record(client base.ClientID, data []byte) {
	d.add(pb.DigestRow_KIND_REPLIES, client[:], data)
}

func (d *digester) add(kind pb.DigestRow_Kind, name, data []byte) {
	d.endKey()
	d.done = append(d.done, &pb.DigestRow{Kind: kind, Name: bytes.Clone(name), Digest: xxhash.Sum64(data)})
	d.readBytes += len(data)
}

func (d *digester) endKey() {
	if d.key != nil {
		d.key.Digest = d.fields.Sum64()
		d.done, d.key = append(d.done, d.key), nil
		d.fields.Reset()
	}
}
