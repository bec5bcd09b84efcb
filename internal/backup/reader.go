package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const lengthBytes = 4

// Read passes visit each of the shard's batches, and the bytes that it takes in its file. A checksum
// is of a whole file, so the batches can be trusted only once Read has returned nil. An error of
// visit is returned as it is.
func (s Shard) Read(dir string, visit func(batch *sharddpb.Batch, bytes int) error) error {
	for _, part := range s.Parts {
		if err := readPart(dir, s.Space, part, visit); err != nil {
			return err
		}
	}
	return nil
}

func readPart(dir string, space base.Space, part *sharddpb.Part, visit func(*sharddpb.Batch, int) error) error {
	path := filepath.Join(dir, part.GetFile())
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is missing: use another copy of it, or another backup", path)
	case err != nil:
		return err
	case !info.Mode().IsRegular() || uint64(info.Size()) != part.GetBytes():
		return damaged(path, fmt.Errorf("it has %d bytes, and should be a file of %d", info.Size(), part.GetBytes()))
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	sum := sha256.New()
	for data := io.TeeReader(file, sum); ; {
		batch, bytes, err := nextBatch(data)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = wire.CheckBatch(batch, space, part.GetExtent())
		}
		if err != nil {
			return damaged(path, err)
		}
		if err := visit(batch, bytes); err != nil {
			return err
		}
	}
	if hex.EncodeToString(sum.Sum(nil)) != part.GetSha256() {
		return damaged(path, errors.New("it fails its checksum"))
	}
	return nil
}

// nextBatch returns io.EOF only between batches.
func nextBatch(r io.Reader) (*sharddpb.Batch, int, error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, 0, err
	}
	if length > wire.MaxBatchBytes {
		return nil, 0, fmt.Errorf("a batch claims %d bytes, and the limit is %d", length, wire.MaxBatchBytes)
	}
	data, batch := make([]byte, length), new(sharddpb.Batch)
	if _, err := io.ReadFull(r, data); errors.Is(err, io.EOF) {
		return nil, 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, 0, err
	}
	if batch.UnmarshalVT(data) != nil {
		return nil, 0, errors.New("a batch does not decode")
	}
	return batch, lengthBytes + len(data), nil
}
