package backup

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
	sharddpb "github.com/shardd/shardd/proto"
)

func recording(names ...string) []byte {
	build := &pb.Schema{Version: 1}
	for _, name := range names {
		build.Fields = append(build.Fields, &pb.Stored{Name: name, Kind: pb.Stored_KIND_INTEGER})
	}
	return []byte(schema.Record("").With(build))
}

func TestOnlyABackupWithASchemaHasTheSecondFormat(t *testing.T) {
	for version, record := range map[format][]byte{1: nil, 2: recording("balance")} {
		dir := t.TempDir()
		w, manifest := begin(t, dir)
		manifest.Spaces[0].Parts[1].Extent.Schemas = record
		must(t, w.Finish(manifest))
		path := filepath.Join(dir, manifestName)
		data, err := os.ReadFile(path)
		must(t, err)
		rest, ok := bytes.CutPrefix(data, fmt.Appendf(nil, `{"format": %d,`, version))
		if !ok {
			t.Fatalf("want format %d in %s", version, data)
		}
		read, err := ReadManifest(dir)
		must(t, err)
		if got := read.GetSpaces()[0].GetParts()[1].GetExtent().GetSchemas(); !bytes.Equal(got, record) {
			t.Errorf("read the schema %q, want %q", got, record)
		}
		must(t, os.WriteFile(path, fmt.Appendf(nil, `{"format": %d,%s`, 3-version, rest), fileMode))
		refused(t, dir, manifestName, "claims format")
	}
}

func TestPlanChecksSchemasApartAndLoadsThemTogether(t *testing.T) {
	saved := &sharddpb.SavedSpace{}
	for _, record := range [][]byte{recording("a"), nil, recording("b"), recording("a")} {
		saved.Parts = append(saved.Parts, &sharddpb.Part{Extent: &sharddpb.Extent{Schemas: record}})
	}
	blueprint, shards := planSpace(saved, len(saved.GetParts()))
	if got := blueprint.GetSchemas(); len(got) != 2 || !bytes.Equal(got[0], recording("a")) || !bytes.Equal(got[1], recording("b")) {
		t.Errorf("the blueprint has %q", got)
	}
	if got := shards[0].FirstBatch(nil).GetSchemas(); !bytes.Equal(got, recording("a", "b")) {
		t.Errorf("the first batch has %q", got)
	}
}
