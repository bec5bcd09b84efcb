package snapshot

import (
	"bytes"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// itemOverhead is more than the encoding adds to a key, a field or a key record.
const itemOverhead = 32

// Batches reads a view for a backup. It leaves out the reply records, since a client's retries never
// reach a restored space, and the changes, since such a space has a history of its own.
type Batches struct {
	source *Source
	sink   batcher
}

// Batches reads the view from a position on, in place of chunks. The caller still closes s.
func (s *Source) Batches(from base.Position) *Batches {
	return &Batches{source: s, sink: batcher{space: wire.SpaceOf(s.State().GetShard().GetSpace()), from: from}}
}

// Extent says what the batches cover.
func (b *Batches) Extent() *sharddpb.Extent {
	state := b.source.State()
	extent := &sharddpb.Extent{
		Start: []byte(b.sink.from), End: state.GetShard().GetEnd(),
		Revision: state.GetRevision(), Time: state.GetTime(), Version: state.GetVersion(),
	}
	if !state.GetBlank() {
		extent.Schemas = state.GetSchemas()
	}
	return extent
}

// Next returns the next batch, which may be empty, or io.EOF after the last. There is at least one.
func (b *Batches) Next() (*sharddpb.Batch, error) {
	b.sink.batch, b.sink.key, b.sink.readBytes = new(sharddpb.Batch), nil, 0
	b.source.export.SkipChanges()
	if err := b.source.fill(&b.sink); err != nil {
		return nil, err
	}
	return b.sink.batch, nil
}

// batcher is the statedb.Sink that makes batches.
type batcher struct {
	space base.Space
	from  base.Position
	batch *sharddpb.Batch
	// readBytes counts what is left out too, so that no batch takes long.
	readBytes int

	// position and revision are those of the key whose fields are being read, which may take many
	// batches. key is its place in this one, once it has a field there.
	position base.Position
	revision base.Revision
	key      *sharddpb.Batch_Key
}

func (b *batcher) Full() bool { return b.readBytes >= wire.FullBatchBytes }

func (b *batcher) Key(position base.Position, revision base.Revision) {
	b.position, b.revision, b.key = position, revision, nil
	b.readBytes += itemOverhead + len(position)
}

func (b *batcher) Field(name, value []byte) {
	b.readBytes += itemOverhead + len(name) + len(value)
	if b.position < b.from {
		return
	}
	if b.key == nil {
		b.key = &sharddpb.Batch_Key{Key: []byte(b.space.Key(b.position)), Revision: uint64(b.revision)}
		b.batch.Keys = append(b.batch.Keys, b.key)
	}
	b.key.Fields = append(b.key.Fields, &sharddpb.Batch_Field{Name: bytes.Clone(name), Value: bytes.Clone(value)})
}

func (b *batcher) KeyRecord(r statedb.KeyRecord) {
	b.readBytes += itemOverhead + len(r.Position) + len(r.Name) + len(r.Value)
	if r.Position < b.from {
		return
	}
	list := r.Kind.InBackup(b.batch)
	*list = append(*list, &sharddpb.Batch_Annex{
		Key: []byte(b.space.Key(r.Position)), Name: []byte(r.Name), Time: int64(r.Time), Value: bytes.Clone(r.Value),
	})
}

// Change is never called, since Next skips the changes.
func (*batcher) Change(statedb.Change) {}

func (b *batcher) Record(_ base.ClientID, data []byte) { b.readBytes += itemOverhead + len(data) }
