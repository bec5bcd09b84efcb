package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/sim/serial"
)

// backupGap is the mean time between backups. Each must be restored, which takes about as long.
const backupGap = 6 * electionTimeout

// backup is a copy of the bank. In the history it is one operation, which reads every account during the call of Backup.
type backup struct {
	dir string
	op  *serial.Op
}

// takeBackups takes one backup, and then more until the given time. None may fail, whatever the faults.
func (r *run) takeBackups(ctx context.Context, t *teller, until time.Time) (taken []backup, _ error) {
	for pause := between(t.random, backupGap); len(taken) == 0 || time.Until(until) > pause; {
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		b := backup{dir: filepath.Join(r.Dir, fmt.Sprint("backup-", len(taken)+1)), op: t.history.begin()}
		r.journal.Printf("begin %s", filepath.Base(b.dir))
		manifest, err := t.client.Admin().Backup(ctx, b.dir, client.BackupOptions{})
		t.history.end(b.op, err)
		if err != nil {
			return nil, fmt.Errorf("cannot take %s: %w", b.dir, err)
		}
		if !manifest.GetOneMoment() {
			return nil, fmt.Errorf("%s is not of one moment", b.dir)
		}
		r.journal.Printf("end %s", filepath.Base(b.dir))
		taken = append(taken, b)
		pause = backupGap/2 + between(t.random, backupGap)
	}
	return taken, nil
}

// checkBackup restores a backup into a cluster that has no spaces, and drops it again. The copy must add up, and deliver
// the payments that were under way. What it holds goes into the original's history.
func (r *run) checkBackup(ctx context.Context, original *branch, b backup) error {
	r.journal.Printf("restore %s", filepath.Base(b.dir))
	if _, err := r.cluster.Client.Admin().Restore(ctx, b.dir, client.RestoreOptions{}); err != nil {
		return err
	}
	restored := &branch{accounts: original.accounts, counts: map[string]int{}}
	sheet, err := r.newTeller(restored, r.cluster.Client).awaitSettled(ctx)
	if err != nil {
		return err
	}
	for _, name := range original.accounts {
		original.history.saw(b.op, name, sheet[name], false)
	}
	if err := original.history.check(); err != nil {
		return err
	}
	original.count("backups restored")
	if err := r.dropBank(ctx); err != nil {
		return err
	}
	return os.RemoveAll(b.dir)
}
