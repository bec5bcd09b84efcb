package backup

import (
	"os"
	"path/filepath"
	"testing"
)

func TestBackupIntoANewVolumeIsWholeAndPrivate(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	w, manifest := begin(t, dir)
	must(t, w.Finish(manifest))
	if batches, err := readAll(dir); err != nil || len(batches) != 4 {
		t.Fatalf("read %d batches, %v", len(batches), err)
	}
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", entry.Name(), info.Mode())
		}
	}
}
