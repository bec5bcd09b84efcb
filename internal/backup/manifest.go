package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// format is the version of a backup's form. A backup has the lowest that can hold it.
type format int

const (
	firstFormat format = 1
	// secondFormat adds Extent.schemas, Manifest.one_moment and the records of messages and transactions.
	secondFormat format = 2
	newestFormat        = secondFormat
)

func formatOf(manifest *sharddpb.Manifest) format {
	if manifest.GetOneMoment() {
		return secondFormat
	}
	for _, space := range manifest.GetSpaces() {
		if len(schemasOf(space.GetParts())) > 0 {
			return secondFormat
		}
	}
	return firstFormat
}

const (
	manifestName = "manifest.json"
	// draftName is there from the start of a backup, and becomes the manifest.
	draftName = "unfinished"
	// maxManifestBytes is enough for 10,000 shards with the longest bounds.
	maxManifestBytes = 256 << 20
)

var dataName = regexp.MustCompile(`^[0-9]+\.data$`)

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; use another copy of it, or another backup", path, cause)
}

// ReadManifest returns the manifest of the backup in dir.
func ReadManifest(dir string) (*sharddpb.Manifest, error) {
	path := filepath.Join(dir, manifestName)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%q is not a directory that can be read: name the one that holds %s", dir, manifestName)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing, so the directory holds no backup, or an unfinished one: name the directory of one that finished", path)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	data, err := io.ReadAll(io.LimitReader(file, maxManifestBytes))
	if err != nil {
		return nil, err
	}
	return decodeManifest(path, data)
}

func encodeManifest(manifest *sharddpb.Manifest) ([]byte, error) {
	if err := wire.CheckKnown(manifest); err != nil {
		return nil, fmt.Errorf("the cluster's spaces have a newer format: %w; make the backup with a newer build", err)
	}
	body, err := protojson.MarshalOptions{Multiline: true, UseProtoNames: true}.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	data := seal(formatOf(manifest), bytes.TrimSpace(body))
	if len(data) > maxManifestBytes {
		return nil, fmt.Errorf("the manifest has %d bytes, and the limit is %d: back the spaces up one by one", len(data), maxManifestBytes)
	}
	return data, nil
}

func seal(version format, body []byte) []byte {
	return fmt.Appendf(nil, `{"format": %d, "sha256": "%x", "manifest": %s}`+"\n", version, sha256.Sum256(body), body)
}

func decodeManifest(path string, data []byte) (*sharddpb.Manifest, error) {
	var sealed struct {
		Format   format          `json:"format"`
		Manifest json.RawMessage `json:"manifest"`
	}
	err := json.Unmarshal(data, &sealed)
	if sealed.Format > newestFormat {
		return nil, fmt.Errorf("%s has backup format version %d, and this build reads up to version %d: use a newer build",
			path, sealed.Format, newestFormat)
	}
	if err != nil || !bytes.Equal(data, seal(sealed.Format, sealed.Manifest)) {
		return nil, damaged(path, errors.New("it fails its checksum, as it also would if an editor had saved it or its line endings were changed"))
	}
	manifest := new(sharddpb.Manifest)
	if err := protojson.Unmarshal(sealed.Manifest, manifest); err != nil {
		return nil, damaged(path, err)
	}
	// The checksum does not cover the version.
	if version := formatOf(manifest); version != sealed.Format {
		return nil, damaged(path, fmt.Errorf("it claims format version %d, and its contents have version %d", sealed.Format, version))
	}
	for _, space := range manifest.GetSpaces() {
		if err := checkParts(space.GetParts()); err != nil {
			return nil, damaged(path, fmt.Errorf("in space %.128q, %w", space.GetBlueprint().GetSpace().GetName(), err))
		}
	}
	return manifest, nil
}

// checkParts refuses parts that do not cover their space, or whose files lie outside the directory.
func checkParts(parts []*sharddpb.Part) error {
	var next []byte
	for i, part := range parts {
		start, end := part.GetExtent().GetStart(), part.GetExtent().GetEnd()
		switch last := i == len(parts)-1; {
		case !dataName.MatchString(part.GetFile()):
			return fmt.Errorf("%.128q cannot name a data file", part.GetFile())
		case !bytes.Equal(start, next) || last != (len(end) == 0) || !last && bytes.Compare(start, end) >= 0:
			return fmt.Errorf("there is a hole or an overlap next to %s", part.GetFile())
		}
		next = end
	}
	if len(parts) == 0 {
		return errors.New("there is no data file")
	}
	return nil
}
