package apply

import (
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
)

func storing(names ...string) *pb.Schema {
	build := &pb.Schema{Version: 1}
	for _, name := range names {
		build.Fields = append(build.Fields, &pb.Stored{Name: name, Kind: pb.Stored_KIND_INTEGER})
	}
	return build
}

func recordOfNames(names ...string) schema.Record { return schema.Record("").With(storing(names...)) }

func shardLedBy(name string, blank bool) *Shard {
	meta := FirstMeta(base.Descriptor{Group: 2, Epoch: 1}, start)
	meta.Format, meta.Blank, meta.Loading.Closed = base.ClusterV2, blank, true
	s := New(meta, nil)
	s.recordSchema(storing(name))
	return s
}

func TestMergeKeepsTheSchemasOfHalvesThatStoredKeys(t *testing.T) {
	for _, c := range []struct {
		leftBlank, rightBlank bool
		want                  schema.Record
	}{
		{false, false, recordOfNames("left", "right")},
		{false, true, recordOfNames("left")},
		{true, false, recordOfNames("right")},
		{true, true, ""},
	} {
		left := shardLedBy("left", c.leftBlank)
		left.absorb(shardLedBy("right", c.rightBlank))
		if got := left.Meta().StoredSchema(); got != c.want {
			t.Errorf("blank halves %v and %v left %q, want %q", c.leftBlank, c.rightBlank, got, c.want)
		}
	}
}

func TestLoadPutsTheBackupsSchemaInPlaceOfTheLeaders(t *testing.T) {
	for _, saved := range []schema.Record{recordOfNames("balance"), ""} {
		s := shardLedBy("funds", true)
		s.load(&pb.Load{})
		if !s.Meta().Blank {
			t.Error("an empty load counts as a key")
		}
		s.load(&pb.Load{Sequence: 1, Batch: []byte("keys"), Schemas: []byte(saved)})
		s.load(&pb.Load{Sequence: 2, Batch: []byte("keys")})
		if m := s.Meta(); m.Blank || m.Schema != saved {
			t.Errorf("the shard has %q and blank is %v, after a backup with %q", m.Schema, m.Blank, saved)
		}
	}
}
