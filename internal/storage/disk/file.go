package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// formatVersion is the version of the directory's layout and of its own small files. Each of those
// is three lines of text, of which the first and the last keep their form in every version:
//
//	shardd <kind> <version>
//	<JSON>
//	<CRC-32 of the lines above, in hex>
const formatVersion = 1

const (
	checksumLineBytes = 9
	// maxFileBytes bounds what is read of a small file. It holds the addresses of many thousands
	// of nodes.
	maxFileBytes = 16 << 20
	tempSuffix   = ".tmp"
)

func appendChecksum(lines []byte) []byte {
	return fmt.Appendf(lines, "%08x\n", crc32.ChecksumIEEE(lines))
}

func seal[Body any](kind string, body Body) []byte {
	text, err := json.Marshal(body)
	if err != nil {
		panic(err) // The bodies are numbers and strings.
	}
	return appendChecksum(fmt.Appendf(nil, "shardd %s %d\n%s\n", kind, formatVersion, text))
}

// unseal is the inverse of seal. The checksum comes first, so that damage never passes for a newer
// version.
func unseal[Body any](path, kind string, sealed []byte) (body Body, err error) {
	lines := sealed[:max(0, len(sealed)-checksumLineBytes)]
	if !bytes.Equal(sealed, appendChecksum(bytes.Clone(lines))) {
		return body, pebbledb.Damaged(path, errors.New("it fails its checksum"))
	}
	header, text, _ := bytes.Cut(lines, []byte("\n"))
	var version uint32
	if _, err := fmt.Sscanf(string(header), "shardd "+kind+" %d", &version); err != nil || version == 0 {
		return body, pebbledb.Damaged(path, fmt.Errorf("it is not a shardd %s file", kind))
	}
	if version > formatVersion {
		return body, pebbledb.NewerFormat(path, version, formatVersion)
	}
	if err := json.Unmarshal(text, &body); err != nil {
		return body, pebbledb.Damaged(path, err)
	}
	return body, nil
}

// directory is the data directory or the log directory.
type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(name string) string { return d.fs.PathJoin(d.path, name) }

func (d directory) read(name string) ([]byte, error) {
	file, err := d.fs.Open(d.join(name))
	if err != nil {
		return nil, pebbledb.Explain(d.join(name), err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return nil, pebbledb.Failed(d.join(name), err)
	}
	return data, nil
}

// replace writes a file so that a crash leaves the old one or the new one.
func (d directory) replace(name string, data []byte) error {
	temp := d.join(name + tempSuffix)
	file, err := d.fs.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return d.failed(err)
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = d.fs.Rename(temp, d.join(name))
	}
	if err == nil {
		err = pebbledb.SyncDir(d.fs, d.path)
	}
	return d.failed(err)
}

// syncParents makes the directory's own name durable. A parent that may not be read, or whose file
// system cannot sync, was not made by this node.
func (d directory) syncParents() error {
	for parent := d.fs.PathDir(d.path); parent != d.path; parent = d.fs.PathDir(parent) {
		d.path = parent
		if err := pebbledb.SyncDir(d.fs, d.path); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) {
			return d.failed(err)
		}
	}
	return nil
}

func (d directory) failed(err error) error {
	if err != nil {
		return pebbledb.Failed(d.path, err)
	}
	return nil
}
