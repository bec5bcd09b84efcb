package statedb

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/shardd/shardd/internal/base"
)

// An FSM's state is the fields of one key, so that all that carries keys carries it:
//
//	0 'a'               the revision that its image is as of, if it has one
//	0 'b' number[8]     a chunk of the image, which is what the FSM's Snapshot wrote
//	0 'c' revision[8]   a row of the journal: a command since the image
const (
	asOfField   = "\x00a"
	chunkPrefix = "\x00b"
	rowPrefix   = "\x00c"

	chunkBytes = 128 << 10
)

func numbered(prefix string, n uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(prefix), n))
}

// JournalField names the journal's row for the command that made a revision.
func JournalField(revision base.Revision) string { return numbered(rowPrefix, uint64(revision)) }

// JournalRevision is the inverse of JournalField. It is zero for any other field.
func JournalRevision(field string) base.Revision {
	if number, ok := strings.CutPrefix(field, rowPrefix); ok && len(number) == 8 {
		return base.Revision(binary.BigEndian.Uint64([]byte(number)))
	}
	return 0
}

// Journal reads an FSM's image and then its rows, as they were at one moment. A failure ends either
// early, and comes from Close.
type Journal struct {
	// AsOf is zero if there is no image.
	AsOf base.Revision
	// ImageBytes counts the chunks that have been read or passed.
	ImageBytes int

	fields *FieldIter
	// more says that fields stands at one that has not been used.
	more  bool
	chunk []byte
	err   error
}

// Journal starts to read the FSM that is stored in k.
func (db *DB) Journal(k Key) (*Journal, error) {
	fields, err := db.Fields(k, "", "", false)
	if err != nil {
		return nil, err
	}
	j := &Journal{fields: fields, more: fields.Next()}
	if j.more && fields.Field() == asOfField {
		j.AsOf, j.err = decodeNumber[base.Revision](fields.it.Key(), fields.Value())
		j.more = j.err == nil && fields.Next()
	}
	return j, nil
}

// Read implements io.Reader for the image.
func (j *Journal) Read(p []byte) (int, error) {
	if len(j.chunk) == 0 && !j.nextChunk() {
		return 0, io.EOF
	}
	n := copy(p, j.chunk)
	j.chunk = j.chunk[n:]
	return n, nil
}

func (j *Journal) nextChunk() bool {
	j.chunk = nil
	if !j.more || !strings.HasPrefix(j.fields.Field(), chunkPrefix) {
		return false
	}
	j.chunk = j.fields.Value()
	j.ImageBytes, j.more = j.ImageBytes+len(j.chunk), j.fields.Next()
	return true
}

// Rows passes what is left of the image, and yields the fields after it.
func (j *Journal) Rows(yield func(field string, row []byte) bool) {
	for more := true; more; {
		more = j.nextChunk()
	}
	for j.more && yield(j.fields.Field(), j.fields.Value()) {
		j.more = j.fields.Next()
	}
}

// Close must be called once.
func (j *Journal) Close() error {
	j.more, j.chunk = false, nil
	return j.fields.db.store.Check(errors.Join(j.err, j.fields.Close()))
}

// Compaction gathers an FSM's new image outside the DB, to put it in place of the old one and the rows
// that it covers. That changes nothing but the time of a restart, so each replica does it when it likes.
// It must end with Install or Discard.
type Compaction struct {
	// ImageBytes counts what has been written.
	ImageBytes int

	contents *Import
	room     func() error
	replaced bounds
	chunk    []byte
	chunks   uint64
	// err is the first failure, or errImageEnded.
	err error
}

var errImageEnded = errors.New("the writer was used after Snapshot had returned")

// NewCompaction starts the image of the FSM in k, as of a revision. Its files' names start with path.
// room is asked before each chunk, and fails the image with any error.
func (db *DB) NewCompaction(path string, k Key, asOf base.Revision, room func() error) *Compaction {
	replaced := bounds{appendKey(nil, k, markField, asOfField), appendKey(nil, k, markField, JournalField(asOf+1))}
	contents := &Import{db: db, path: path, head: appendKey(nil, k, markHead, ""), ranges: []bounds{replaced}}
	return &Compaction{contents: contents, room: room, replaced: replaced, err: contents.Field([]byte(asOfField), binary.AppendUvarint(nil, uint64(asOf)))}
}

// Write implements io.Writer for the image.
func (c *Compaction) Write(p []byte) (written int, _ error) {
	for c.err == nil && written < len(p) {
		n := min(len(p)-written, chunkBytes-len(c.chunk))
		c.chunk = append(c.chunk, p[written:written+n]...)
		written += n
		if len(c.chunk) == chunkBytes {
			c.endChunk()
		}
	}
	return written, c.err
}

func (c *Compaction) endChunk() {
	if c.err != nil || len(c.chunk) == 0 {
		return
	}
	c.err = c.room()
	if c.err == nil {
		c.err = c.contents.Field([]byte(numbered(chunkPrefix, c.chunks)), c.chunk)
		c.ImageBytes, c.chunks, c.chunk = c.ImageBytes+len(c.chunk), c.chunks+1, c.chunk[:0]
	}
}

// Finish ends the image, and syncs its files. It fails if any Write did.
func (c *Compaction) Finish() error {
	c.endChunk()
	err := c.err
	c.err, c.chunk = errImageEnded, nil
	if err != nil {
		return err
	}
	return c.contents.Finish()
}

// Install follows Finish, and a checkpoint that has stored every row that the image covers. It is one
// durable step, and removes the files.
func (c *Compaction) Install() error {
	m := c.contents
	if tables := m.files; m.spilled {
		return errors.Join(m.db.store.Ingest(tables, m.nextFile()), c.Discard())
	}
	return m.batch(c.replaced).Commit()
}

// Discard removes the files. It may be called at any time, and again.
func (c *Compaction) Discard() error {
	c.err = errImageEnded
	return c.contents.Discard()
}
