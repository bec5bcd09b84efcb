package disk

import (
	"io/fs"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// othersMode is the permissions of everyone but a file's owner.
const othersMode fs.FileMode = 0o077

// makePrivate closes the directories to the machine's other accounts, whoever made them and with whatever
// mode. The node may not own a directory that it was given, such as the root of a volume. It does own those
// that it made inside, and only they hold users' data.
func (d *Disk) makePrivate() {
	if vfs.Root(d.data.fs) != vfs.Default {
		return
	}
	for _, dir := range d.directories() {
		_ = closeToOthers(dir.path) // Those below are enough.
	}
	for _, path := range []string{d.log.join(logDir), d.data.join(stateDir), d.data.join(stagingDir)} {
		if err := closeToOthers(path); err != nil {
			d.logger.Warn("cannot keep the host's other users out of a directory", "error", err)
		}
	}
}

func closeToOthers(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&othersMode == 0 {
		return err
	}
	return os.Chmod(path, info.Mode()&^othersMode)
}
