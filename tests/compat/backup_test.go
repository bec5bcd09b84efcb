package compat

import (
	"testing"

	"github.com/shardd/shardd/client"
)

func TestBackupRestoresEveryValueAndTimer(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		settings := config(t.TempDir())
		s := start(t, settings, soon)
		s.found()
		must(s.admin().Restore(s.ctx, set.path("backup"), client.RestoreOptions{}))(t)
		s.wantRemembered("stored", 10, 15)
		s.wantContents(atBackup())
		s.kill()

		start(t, settings, later).awaitContents(atBackup().afterTimers("p"))
	})
}
