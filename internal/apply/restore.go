package apply

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Loading says how far a restore has filled a shard. The zero value means that the shard is in service.
type Loading struct {
	// Closed is set from a restored shard's creation until it is opened, and never again. Meanwhile
	// no command enters its log, and its NextTimer stays zero.
	Closed bool
	// Loads counts the loads that the shard has stored. Whole is set once the backup's last load is among them.
	Loads uint64
	Whole bool
}

// LoadingOf is the inverse of Proto.
func LoadingOf(p *pb.Loading) Loading { return Loading{p != nil, p.GetLoads(), p.GetWhole()} }

// Proto returns the form that is stored and sent, which is nil for a shard in service.
func (l Loading) Proto() *pb.Loading {
	if !l.Closed {
		return nil
	}
	return &pb.Loading{Loads: l.Loads, Whole: l.Whole}
}

// Takes reports whether a load would have an effect on the shard. One that comes late or twice has none.
func (l Loading) Takes(load *pb.Load) bool {
	return l.Closed && !l.Whole && load.GetSequence() == l.Loads
}

// load applies a load's entry. It returns what must be saved together with the next checkpoint,
// before the shard is used again.
func (s *Shard) load(load *pb.Load) Filling {
	m := &s.meta
	if !m.Loading.Takes(load) {
		return Filling{}
	}
	s.DropGaps()
	m.Loading.Loads++
	m.Loading.Whole = load.GetLast()
	m.Revision = max(m.Revision, base.Revision(load.GetRevision()))
	m.Time = max(m.Time, base.Time(load.GetTime()))
	if len(load.GetBatch()) > 0 {
		m.takeInKeys(schema.Record(load.GetSchemas()).Since(m.Version))
	}
	return Filling{m.Space, load.GetBatch()}
}

// unknownTimer is the NextTimer of a shard whose timers a restore has stored without looking at them. It lies in
// the past, so the next entry reads the timers and finds out which is really due first.
const unknownTimer base.Time = 1

// open applies the entry that puts a restored shard in service.
func (s *Shard) open() {
	if s.meta.Loading.Whole {
		s.meta.Loading, s.meta.NextTimer, s.timers = Loading{}, unknownTimer, nil
	}
}

// Filling is a batch of a backup on its way to the state DB. It bypasses the write-back layer, so that the node's
// event loop never has to decode it. The zero value is empty.
type Filling struct {
	space   base.Space
	encoded []byte
}

// Bytes is about the memory that the filling holds.
func (f Filling) Bytes() int { return len(f.encoded) }

// WriteTo adds the filling to batch, after the shard's checkpoint.
func (f Filling) WriteTo(batch *statedb.Batch) {
	var data sharddpb.Batch
	if err := data.UnmarshalVT(f.encoded); err != nil {
		// The leader encoded it, and a checksum has covered it since.
		panic(fmt.Sprintf("space %q: a load in the log does not decode: %v", f.space.Name, err))
	}
	for _, k := range data.GetKeys() {
		key := statedb.Key{Space: f.space.ID, Position: f.space.Position(string(k.GetKey()))}
		batch.PutKey(key, base.Revision(k.GetRevision()))
		for _, field := range k.GetFields() {
			batch.PutField(key, string(field.GetName()), field.GetValue())
		}
	}
	for kind, r := range wire.KeyRecordsOf(&data) {
		batch.PutKeyRecord(f.space.ID, statedb.KeyRecord{
			Kind: kind, Position: f.space.Position(string(r.GetKey())),
			Name: string(r.GetName()), Time: base.Time(r.GetTime()), Value: r.GetValue(),
		})
	}
}
