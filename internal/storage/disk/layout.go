package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
)

const (
	lockFile      = "LOCK"
	identityFile  = "identity"
	watermarkFile = "watermark"
	addressesFile = "addresses"
	lineageFile   = "lineage"
	witnessFile   = "witness"
	logDir        = "log"
	stateDir      = "state"
	stagingDir    = "staging"
)

// layout is where a node's files are. log is data unless the log has a directory of its own.
type layout struct {
	data, log directory
}

func newLayout(o Options) (layout, error) {
	if o.Dir == "" {
		return layout{}, errors.New("no data directory was given; name one with --data")
	}
	data, err := locate(o.FS, o.Dir)
	if err != nil {
		return layout{}, err
	}
	log, err := locate(o.FS, cmp.Or(o.LogDir, o.Dir))
	if err != nil {
		return layout{}, err
	}
	if name := data.towards(log); name == stateDir || name == stagingDir || log.towards(data) == logDir {
		return layout{}, fmt.Errorf("the directories %q and %q are in each other's way; choose another --log-dir", data.path, log.path)
	}
	return layout{data: data, log: log}, nil
}

// locate gives a directory its one true name. A process's locks do not exclude each other, so Pebble
// tells them apart by name, and a symbolic link would fool it.
func locate(fsys vfs.FS, path string) (directory, error) {
	if vfs.Root(fsys) != vfs.Default {
		return directory{fsys, fsys.PathJoin(path)}, nil
	}
	existing, err := filepath.Abs(path)
	for missing := ""; err == nil; {
		var resolved string
		resolved, err = filepath.EvalSymlinks(existing)
		if err == nil {
			return directory{fsys, filepath.Join(resolved, missing)}, nil
		}
		if parent := filepath.Dir(existing); errors.Is(err, fs.ErrNotExist) && parent != existing {
			existing, missing, err = parent, filepath.Join(filepath.Base(existing), missing), nil
		}
	}
	return directory{}, unusable(path, err)
}

func unusable(path string, cause error) error {
	return fmt.Errorf("cannot use %q as a directory: %w; check the path and its permissions", path, cause)
}

// towards returns the name in d under which other lies, if it does.
func (d directory) towards(other directory) string {
	rel, err := filepath.Rel(d.path, other.path)
	if err != nil || rel == "." || !filepath.IsLocal(rel) {
		return ""
	}
	name, _, _ := strings.Cut(rel, string(filepath.Separator))
	return name
}

func (l layout) separate() bool { return l.log.path != l.data.path }

func (l layout) directories() []directory {
	if l.separate() {
		return []directory{l.data, l.log}
	}
	return []directory{l.data}
}

// survey returns the data directory's label, which is zero if it is new, or the reason why these
// directories are not for the node of that name. It only reads.
func (l layout) survey(name string) (label, error) {
	data, err := l.data.survey(l.log)
	if err != nil {
		return label{}, err
	}
	complete := data.Boot > 0
	switch {
	case data.Holds == holdsLog:
		return label{}, l.data.foreignf("it is the log directory of node %q; give it as --log-dir", data.Name)
	case complete && data.Name != name:
		return label{}, l.data.foreignf("it belongs to node %q, not %q; start with that name, or give this node a directory of its own", data.Name, name)
	case complete && data.Holds == holdsState && !l.separate():
		return label{}, l.data.foreignf("its log is in a directory of its own; name that with --log-dir")
	case complete && data.Holds == holdsBoth && l.separate():
		return label{}, l.log.foreignf("the log of node %q is in its data directory %q; start without --log-dir", name, l.data.path)
	case !l.separate():
		return data, nil
	}
	log, err := l.log.survey(l.data)
	switch {
	case err != nil:
		return label{}, err
	case log.Node == 0 && complete:
		return label{}, l.log.foreignf("it is empty, and should hold the log of node %q; mount its disk or correct --log-dir; if the log is lost for good, %s", name, pebbledb.StartEmpty)
	case log.Node != 0 && (log.Node != data.Node || log.Holds != holdsLog):
		return label{}, l.log.foreignf("it holds the %s of node %q (ID %d), and is not a pair with the data directory %q; correct --data or --log-dir, or %s",
			log.Holds, log.Name, log.Node, l.data.path, pebbledb.StartEmpty)
	}
	return data, nil
}

// BelongsToNode reports whether path is some node's data directory or log directory.
func BelongsToNode(path string) bool {
	info, err := vfs.Default.Stat(filepath.Join(path, identityFile))
	return err == nil && !info.IsDir()
}

// survey returns d's label, which is zero if d is missing or empty. other may lie inside it.
func (d directory) survey(other directory) (label, error) {
	names, err := d.fs.List(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return label{}, unusable(d.path, err)
	}
	if slices.Contains(names, identityFile) {
		sealed, err := d.read(identityFile)
		if err != nil {
			return label{}, err
		}
		return decodeLabel(d.join(identityFile), sealed)
	}
	if slices.Contains(names, watermarkFile) {
		return label{}, pebbledb.Damaged(d.path, errors.New("its identity file is missing"))
	}
	slices.Sort(names)
	harmless := []string{lockFile, identityFile + tempSuffix, "lost+found", ".DS_Store", ".gitkeep", d.towards(other)}
	for _, name := range names {
		if !slices.Contains(harmless, name) {
			return label{}, d.foreignf("it is not a shardd directory, and is not empty: it holds %q; choose an empty or a new one", name)
		}
	}
	return label{}, nil
}

func (d directory) foreignf(format string, args ...any) error {
	return fmt.Errorf("%q is %w: %s", d.path, ErrForeign, fmt.Sprintf(format, args...))
}
