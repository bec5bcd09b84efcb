package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	sharddpb "github.com/shardd/shardd/proto"
)

// A backup holds all of a cluster's data, so only its owner may read it.
const (
	dirMode  = 0o700
	fileMode = 0o600
)

// lostAndFound is in the root of a new volume, which is empty all the same.
const lostAndFound = "lost+found"

// Writer makes one backup. It ends with Finish or, if that is not reached or fails, Abandon.
type Writer struct {
	dir string
	// made is the directories that were missing, innermost first.
	made []string
	// files counts the names given to data files.
	files int
}

// Create starts a backup in dir, which must be empty or missing.
func Create(dir string) (*Writer, error) {
	if dir == "" {
		return nil, errors.New("the directory's name is empty")
	}
	w := &Writer{dir: filepath.Clean(dir)}
	for at := w.dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(at); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		w.made = append(w.made, at)
	}
	if err := os.MkdirAll(w.dir, dirMode); err != nil {
		return nil, fmt.Errorf("%w: name a new or empty directory that you may write to", err)
	}
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == lostAndFound })
	if len(entries) > 0 {
		return nil, fmt.Errorf("directory %s is not empty, since it holds %q: name a new one", dir, entries[0].Name())
	}
	// Of two backups that both found it empty, one fails here.
	draft, err := w.create(draftName)
	if err != nil {
		return nil, err
	}
	return w, draft.Close()
}

func (w *Writer) path(name string) string { return filepath.Join(w.dir, name) }

func (w *Writer) create(name string) (*os.File, error) {
	return os.OpenFile(w.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

func numbered(n int) string { return fmt.Sprintf("%06d.data", n) }

// Finish writes the manifest, and makes the backup durable.
func (w *Writer) Finish(manifest *sharddpb.Manifest) error {
	data, err := encodeManifest(manifest)
	if err != nil {
		return err
	}
	if err := os.WriteFile(w.path(draftName), data, fileMode); err != nil {
		return err
	}
	if err := syncAll(w.path(draftName), w.dir); err != nil {
		return err
	}
	if err := os.Rename(w.path(draftName), w.path(manifestName)); err != nil {
		return err
	}
	changed := []string{w.dir}
	for _, dir := range w.made {
		changed = append(changed, filepath.Dir(dir))
	}
	return syncAll(changed...)
}

func syncAll(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the files of parts that are not to be listed.
func (w *Writer) Remove(parts ...*sharddpb.Part) error {
	var err error
	for _, part := range parts {
		err = errors.Join(err, os.Remove(w.path(part.GetFile())))
	}
	return err
}

// Abandon deletes all that the writer made.
func (w *Writer) Abandon() error {
	paths := []string{w.path(manifestName)}
	for n := range w.files {
		paths = append(paths, w.path(numbered(n+1)))
	}
	for _, path := range append(paths, w.path(draftName)) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, dir := range w.made {
		_ = os.Remove(dir) // It stays if something else has been put there.
	}
	return nil
}

// PartWriter makes one data file. It ends with Finish or Abandon.
type PartWriter struct {
	part *sharddpb.Part
	file *os.File
	sum  hash.Hash
	// last is the latest key, which the next batch may go on with.
	last []byte
}

// NewPart starts the file for an extent.
func (w *Writer) NewPart(extent *sharddpb.Extent) (*PartWriter, error) {
	w.files++
	part := &sharddpb.Part{Extent: extent, File: numbered(w.files)}
	file, err := w.create(part.GetFile())
	if err != nil {
		return nil, err
	}
	return &PartWriter{part: part, file: file, sum: sha256.New()}, nil
}

// Add appends a batch, and returns the part as it then stands.
func (p *PartWriter) Add(batch *sharddpb.Batch) (*sharddpb.Part, error) {
	data, err := batch.MarshalVT()
	if err != nil || len(data) == 0 {
		return p.part, err
	}
	for _, k := range batch.GetKeys() {
		if p.part.GetKeys() == 0 || !bytes.Equal(k.GetKey(), p.last) {
			p.part.Keys++
		}
		p.last = k.GetKey()
	}
	written, err := io.MultiWriter(p.file, p.sum).Write(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data))
	p.part.Bytes += uint64(written)
	return p.part, err
}

// Finish syncs the file, and returns what the manifest is to say of it.
func (p *PartWriter) Finish() (*sharddpb.Part, error) {
	p.part.Sha256 = hex.EncodeToString(p.sum.Sum(nil))
	return p.part, errors.Join(p.file.Sync(), p.file.Close())
}

// Abandon deletes the file.
func (p *PartWriter) Abandon() error {
	_ = p.file.Close() // What it holds no longer matters.
	return os.Remove(p.file.Name())
}
