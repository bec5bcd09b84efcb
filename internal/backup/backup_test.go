package backup

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func batchOf(key string) *sharddpb.Batch {
	return &sharddpb.Batch{
		Keys:   []*sharddpb.Batch_Key{{Key: []byte(key), Revision: 3, Fields: []*sharddpb.Batch_Field{{Name: []byte("v"), Value: []byte("value")}}}},
		Timers: []*sharddpb.Batch_Annex{{Key: []byte(key), Name: []byte("ring"), Time: 9}},
	}
}

// begin writes the data of a backup: keys a, a and b in one file, and z in another.
func begin(t testing.TB, dir string) (*Writer, *sharddpb.Manifest) {
	w, err := Create(dir)
	must(t, err)
	saved := &sharddpb.SavedSpace{Blueprint: &sharddpb.Blueprint{Space: &sharddpb.Space{Name: "s", Machine: "kv"}}}
	for i, extent := range []*sharddpb.Extent{{End: []byte("m"), Revision: 7, Version: 2}, {Start: []byte("m"), Revision: 5, Version: 1}} {
		file, err := w.NewPart(extent)
		must(t, err)
		for _, key := range [][]string{{"a", "a", "b"}, {"z"}}[i] {
			_, err := file.Add(batchOf(key))
			must(t, err)
		}
		part, err := file.Finish()
		must(t, err)
		saved.Parts = append(saved.Parts, part)
	}
	return w, &sharddpb.Manifest{Spaces: []*sharddpb.SavedSpace{saved}}
}

func finished(t testing.TB) (dir string) {
	dir = filepath.Join(t.TempDir(), "new", "backup")
	w, manifest := begin(t, dir)
	must(t, w.Finish(manifest))
	return dir
}

func readAll(dir string) (batches []*sharddpb.Batch, err error) {
	manifest, err := ReadManifest(dir)
	_, shards := Plan(manifest.GetSpaces())
	for i := 0; i < len(shards) && err == nil; i++ {
		err = shards[i].Read(dir, func(batch *sharddpb.Batch, _ int) error {
			batches = append(batches, batch)
			return nil
		})
	}
	return batches, err
}

func refused(t *testing.T, dir, file, want string) {
	t.Helper()
	if _, err := readAll(dir); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, file)) || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error that names %s and says %q", err, file, want)
	}
}

func TestBackupReadsAsItWasWritten(t *testing.T) {
	dir := finished(t)
	got, err := readAll(dir)
	must(t, err)
	if !slices.EqualFunc(got, []string{"a", "a", "b", "z"}, func(b *sharddpb.Batch, key string) bool { return proto.Equal(b, batchOf(key)) }) {
		t.Errorf("read %v", got)
	}
	manifest, err := ReadManifest(dir)
	must(t, err)
	blueprints, shards := Plan(manifest.GetSpaces())
	if keys := shards[0].Parts[0].GetKeys(); keys != 2 || shards[1].Revision != 7 || blueprints[0].GetVersion() != 2 {
		t.Errorf("got %d keys, revision %d and version %d, want 2, 7 and 2", keys, shards[1].Revision, blueprints[0].GetVersion())
	}
}

func TestEveryDamagedByteIsFoundAndItsFileNamed(t *testing.T) {
	dir := finished(t)
	for _, name := range []string{manifestName, numbered(1), numbered(2)} {
		path := filepath.Join(dir, name)
		good, err := os.ReadFile(path)
		must(t, err)
		for i := range good {
			bad := bytes.Clone(good)
			bad[i] ^= 1 << (i % 8)
			for _, data := range [][]byte{bad, good[:i]} {
				if name != manifestName {
					must(t, os.WriteFile(path, data, fileMode))
					refused(t, dir, name, "damaged")
				} else if _, err := decodeManifest(path, data); err == nil || !strings.Contains(err.Error(), path) {
					t.Fatalf("%q gave %v", data, err)
				}
			}
		}
		must(t, os.WriteFile(path, append(good, '\n'), fileMode))
		refused(t, dir, name, "damaged")
		must(t, os.Remove(path))
		refused(t, dir, name, "missing")
		must(t, os.WriteFile(path, good, fileMode))
	}
}

func TestUnfinishedBackupIsRefusedAndCanBeAbandoned(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "new", "backup")
	w, _ := begin(t, dir)
	refused(t, dir, manifestName, "unfinished")
	if _, err := Create(dir); err == nil {
		t.Error("a second backup began in the same directory")
	}
	must(t, w.Abandon())
	if left, err := os.ReadDir(parent); err != nil || len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
}

func TestManifestThatIsSealedAndWrongIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*sharddpb.SavedSpace){
		"hole":         func(s *sharddpb.SavedSpace) { s.Parts = s.Parts[:1] },
		"overlap":      func(s *sharddpb.SavedSpace) { s.Parts[1].Extent.Start = []byte("c") },
		"cannot name":  func(s *sharddpb.SavedSpace) { s.Parts[0].File = "../000001.data" },
		"no data file": func(s *sharddpb.SavedSpace) { s.Parts = nil },
	} {
		dir := t.TempDir()
		w, manifest := begin(t, dir)
		spoil(manifest.GetSpaces()[0])
		must(t, w.Finish(manifest))
		refused(t, dir, manifestName, want)
	}
}

func TestManyPartsShareShards(t *testing.T) {
	saved := &sharddpb.SavedSpace{}
	for i := range base.MaxInitialShards + 1 {
		saved.Parts = append(saved.Parts, &sharddpb.Part{Extent: &sharddpb.Extent{Start: fmt.Appendf(nil, "%06d", i)}})
	}
	blueprints, shards := Plan([]*sharddpb.SavedSpace{saved})
	var parts []*sharddpb.Part
	for _, shard := range shards {
		parts = append(parts, shard.Parts...)
	}
	if len(shards) > base.MaxInitialShards || len(blueprints[0].GetBoundaries()) != len(shards)-1 || !slices.Equal(parts, saved.GetParts()) {
		t.Errorf("%d shards with %d boundaries hold %d parts", len(shards), len(blueprints[0].GetBoundaries()), len(parts))
	}
}

// FuzzManifest seals its input too, since hardly any would pass the checksum.
func FuzzManifest(f *testing.F) {
	manifest, err := ReadManifest(finished(f))
	must(f, err)
	whole, err := encodeManifest(manifest)
	must(f, err)
	_, body, _ := bytes.Cut(bytes.TrimSuffix(whole, []byte("}\n")), []byte(`"manifest": `))
	f.Add(whole)
	f.Add(body)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, data := range [][]byte{data, seal(firstFormat, data), seal(secondFormat, data)} {
			manifest, err := decodeManifest(manifestName, data)
			if err != nil {
				continue
			}
			_, shards := Plan(manifest.GetSpaces())
			for _, shard := range shards {
				if file := shard.Parts[0].GetFile(); !filepath.IsLocal(file) {
					t.Errorf("%q is outside the backup", file)
				}
			}
		}
	})
}

func FuzzDataFile(f *testing.F) {
	data, err := os.ReadFile(filepath.Join(finished(f), numbered(1)))
	must(f, err)
	f.Add(data, false)
	f.Add(data, true)
	f.Fuzz(func(t *testing.T, data []byte, hashed bool) {
		file, space, extent := bytes.NewReader(data), base.Space{Hashed: hashed}, &sharddpb.Extent{End: []byte("m"), Revision: 7}
		for read := 0; ; {
			batch, size, err := nextBatch(file)
			if err != nil || wire.CheckBatch(batch, space, extent) != nil {
				return
			}
			if read += size; read != len(data)-file.Len() {
				t.Fatalf("the batches claim %d bytes of the %d that were read", read, len(data)-file.Len())
			}
			for _, k := range batch.GetKeys() {
				if space.Position(string(k.GetKey())) >= "m" || k.GetRevision() > 7 {
					t.Fatalf("%v passed for part of %v", k, extent)
				}
			}
		}
	})
}
