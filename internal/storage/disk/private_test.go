package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheOwnerCanEnterDirectoriesThatWereOpenToAll(t *testing.T) {
	o := realPair(t)
	must(t, errors.Join(os.Mkdir(o.Dir, 0o755), os.Mkdir(o.LogDir, 0o755)))
	dirs := []string{
		o.Dir, o.LogDir, filepath.Join(o.Dir, stateDir), filepath.Join(o.Dir, stagingDir), filepath.Join(o.LogDir, logDir),
	}
	for _, start := range []string{"first", "later"} {
		must(t, mustOpen(t, o).Close())
		for _, dir := range dirs {
			info, err := os.Stat(dir)
			must(t, err)
			if mode := info.Mode().Perm(); mode != 0o700 {
				t.Errorf("after the %s start, %s has mode %o", start, dir, mode)
			}
			must(t, os.Chmod(dir, 0o755))
		}
	}
}
