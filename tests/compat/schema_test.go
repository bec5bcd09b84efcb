package compat

import (
	"bytes"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// bank is one build of a machine whose accounts have the given values. Its command sets the first.
type bank struct {
	*server
	deposit *machine.Command[int, int]
}

func startBank(t *testing.T, values ...string) bank {
	m := machine.New("bank")
	first := machine.NewValue[int](m, values[0])
	for _, name := range values[1:] {
		machine.NewValue[int](m, name)
	}
	deposit := machine.NewCommand(m, "deposit", func(tx *machine.Tx, amount int) (int, error) {
		first.Set(tx, first.Get(tx)+amount)
		return first.Get(tx), nil
	})
	settings := config(t.TempDir())
	settings.Machines = []*machine.Machine{m}
	s := start(t, settings, soon)
	s.found()
	return bank{s, deposit}
}

// backUp returns a new backup's directory, and the schemas of its one part.
func (b bank) backUp() (dir string, schemas []byte) {
	dir = b.t.TempDir()
	manifest := must(b.admin().Backup(b.ctx, dir, client.BackupOptions{}))(b.t)
	return dir, manifest.GetSpaces()[0].GetParts()[0].GetExtent().GetSchemas()
}

func TestBackupCarriesItsSchemaToAnotherCluster(t *testing.T) {
	t.Parallel()
	original := startBank(t, "balance", "limit")
	original.finish(original.admin().CreateSpace(original.ctx, &sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank"}))
	if _, schemas := original.backUp(); len(schemas) > 0 {
		t.Errorf("a space that has stored nothing is backed up with the schema %q", schemas)
	}
	must(original.deposit.Call(original.ctx, original.space("accounts"), "ann", 100))(t)
	dir, saved := original.backUp()

	renamed := startBank(t, "funds", "limit")
	_, err := renamed.admin().Restore(renamed.ctx, dir, client.RestoreOptions{DryRun: true})
	wantError(t, err, `space "accounts"`, "lacks the stored balance and adds funds")

	older := startBank(t, "balance")
	must(older.admin().Restore(older.ctx, dir, client.RestoreOptions{}))(t)
	if got := must(older.deposit.Call(older.ctx, older.space("accounts"), "ann", 1))(t); got != 101 {
		t.Errorf("the balance is %d, want 101", got)
	}
	if _, kept := older.backUp(); !bytes.Equal(kept, saved) {
		t.Errorf("the restored shard has the schema %q, and its backup %q", kept, saved)
	}
}
