package wire

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// FullBatchBytes is where a batch of a backup takes no more.
	FullBatchBytes = 1 << 20
	// MaxBatchBytes leaves room for the largest field to come last.
	MaxBatchBytes = 2*FullBatchBytes + base.MaxWriteBytes

	// maxRecordNameBytes is the length of the longest name of a key record, which holds a tag and an address.
	maxRecordNameBytes = 1 + 8 + base.MaxKeyBytes

	// maxCounter keeps a restored revision or time far from overflow.
	maxCounter = 1 << 62
)

// CheckBatch refuses a batch that could not have come from a shard of space that stood at extent.
func CheckBatch(batch *sharddpb.Batch, space base.Space, extent *sharddpb.Extent) error {
	if size := batch.SizeVT(); size > MaxBatchBytes {
		return fmt.Errorf("a batch has %d bytes, and the limit is %d", size, MaxBatchBytes)
	}
	if err := cmp.Or(CheckKnown(batch), CheckKnown(extent)); err != nil {
		return fmt.Errorf("a batch has a newer format: %w; give the nodes and shardctl the same build", err)
	}
	if extent.GetRevision() > maxCounter || extent.GetTime() > maxCounter {
		return fmt.Errorf("revision %d or time %d is past the limit of %d", extent.GetRevision(), extent.GetTime(), uint64(maxCounter))
	}
	span := base.Span{Start: base.Position(extent.GetStart()), End: base.Position(extent.GetEnd())}
	foreign := func(key []byte) bool {
		return len(key) > base.MaxKeyBytes || !span.Contains(space.Position(string(key)))
	}
	misnamed := func(f *sharddpb.Batch_Field) bool { return len(f.GetName()) > base.MaxKeyBytes }
	for _, k := range batch.GetKeys() {
		switch {
		case foreign(k.GetKey()):
			return fmt.Errorf("key %.64q is too long, or belongs to another shard", k.GetKey())
		case k.GetRevision() == 0 || k.GetRevision() > extent.GetRevision():
			return fmt.Errorf("key %.64q has revision %d, which is not from 1 to its shard's, %d", k.GetKey(), k.GetRevision(), extent.GetRevision())
		case len(k.GetFields()) == 0 || slices.ContainsFunc(k.GetFields(), misnamed):
			return fmt.Errorf("key %.64q has no field, or one whose name is too long", k.GetKey())
		}
	}
	for kind, a := range KeyRecordsOf(batch) {
		if foreign(a.GetKey()) || len(a.GetName()) > maxRecordNameBytes || a.GetTime() <= 0 {
			return fmt.Errorf("%s %.64q of key %.64q is malformed, or belongs to another shard", kind.Noun, a.GetName(), a.GetKey())
		}
	}
	return nil
}
