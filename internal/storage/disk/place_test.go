package disk

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

func realPair(t *testing.T) Options {
	root := t.TempDir()
	return Options{Dir: filepath.Join(root, "data"), LogDir: filepath.Join(root, "wal"), Name: "n1", NewID: self, Small: true}
}

func TestNoCommitSucceedsInADirectoryThatHasLostItsPlace(t *testing.T) {
	for name, displace := range map[string]func(dir string) error{
		"deleted": os.RemoveAll,
		"moved":   func(dir string) error { return os.Rename(dir, dir+".moved") },
		"replaced": func(dir string) error {
			return errors.Join(os.Rename(dir, dir+".moved"), os.CopyFS(dir, os.DirFS(dir+".moved")))
		},
	} {
		for _, which := range []string{"data", "wal", "data/state", "wal/log"} {
			t.Run(name+" "+which, func(t *testing.T) {
				o := realPair(t)
				d := mustOpen(t, o)
				defer d.Close()
				commit := checkpoints(2, id(1, 1), 0, 0)
				if strings.HasPrefix(which, "wal") {
					commit = func(d *Disk) error {
						return logs(2, raft.Write{Hard: raft.HardState{Term: base.Term(d.Log.Commits())}})(d)
					}
				}
				must(t, errors.Join(commit(d), d.SyncWatermark()))
				must(t, displace(filepath.Join(filepath.Dir(o.Dir), which)))
				for _, err := range []error{commit(d), d.SyncWatermark(), d.SaveAddresses(addresses{2: "a:1"})} {
					if !errors.Is(err, ErrDisplaced) {
						t.Errorf("got %v", err)
					}
				}
			})
		}
	}
}

func TestIdleNodeNoticesACopyWrittenOverItsDirectory(t *testing.T) {
	o := realPair(t)
	d := mustOpen(t, o)
	defer d.Close()
	path := filepath.Join(o.Dir, watermarkFile)
	old, err := os.ReadFile(path)
	must(t, errors.Join(err, checkpoints(2, id(1, 1), 0, 0)(d), d.SyncWatermark(), os.WriteFile(path, old, 0o600)))
	if err := d.SyncWatermark(); !errors.Is(err, ErrDisplaced) {
		t.Errorf("got %v", err)
	}
}

func TestReplacementOfADirectoryIsLeftAlone(t *testing.T) {
	o := realPair(t)
	d := mustOpen(t, o)
	must(t, checkpoints(2, id(1, 1), 10, 10)(d))
	must(t, errors.Join(os.Rename(o.Dir, o.Dir+".moved"), os.CopyFS(o.Dir, os.DirFS(o.Dir+".moved"))))
	before := files(t, vfs.Default, o.Dir)
	_, _ = d.SaveAddresses(addresses{2: "a:1"}), d.Close() // Both fail.
	if !maps.Equal(files(t, vfs.Default, o.Dir), before) {
		t.Error("the node wrote into the directory that took the place of its own")
	}
}

// reportingFS answers statfs for each directory as it is told to, and with ENOSYS for any other.
type reportingFS struct {
	vfs.FS
	usage map[string]vfs.DiskUsage
}

func (r reportingFS) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if usage, ok := r.usage[path]; ok {
		return usage, nil
	}
	return vfs.DiskUsage{}, syscall.ENOSYS
}

func TestFileSystemThatCannotTellIsNotFull(t *testing.T) {
	const data, log = "/a/data", "/b/wal"
	for name, c := range map[string]struct {
		usage map[string]vfs.DiskUsage
		free  uint64
		known bool
	}{
		"neither has statfs":    {nil, 0, false},
		"both give zeros":       {map[string]vfs.DiskUsage{data: {}, log: {}}, 0, false},
		"one gives zeros":       {map[string]vfs.DiskUsage{data: {}, log: {TotalBytes: 9, AvailBytes: 5}}, 5, true},
		"the one that can tell": {map[string]vfs.DiskUsage{log: {TotalBytes: 9}}, 0, true},
	} {
		d := mustOpen(t, apart(reportingFS{vfs.NewMem(), c.usage}))
		if free, err := d.Free(); free != c.free || (err == nil) != c.known {
			t.Errorf("%s: %d bytes free, %v", name, free, err)
		}
		must(t, d.Close())
	}
}
