package mirror_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/examples/mirror"
	"github.com/shardd/shardd/machine/machinetest"
)

func TestTheMirrorTakesEachChangeOnce(t *testing.T) {
	accounts := machinetest.Options{KeepChanges: time.Hour}.New(t, bank.Machine)
	path := filepath.Join(t.TempDir(), "mirror.json")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	want := func(balances map[string]int64, deposits map[string]int) {
		t.Helper()
		must(mirror.Sync(t.Context(), accounts, path, false))
		store, err := mirror.Load(path)
		must(err)
		if !maps.Equal(store.Balances, balances) || !maps.Equal(store.Deposits, deposits) {
			t.Errorf("the mirror has %v and %v, want %v and %v", store.Balances, store.Deposits, balances, deposits)
		}
	}
	transfer := func() { must(bank.Transfer(t.Context(), accounts, "bank", "ann", "bob", 10)) }

	_, err := bank.Deposit.Call(t.Context(), accounts, "ann", 50)
	must(err)
	want(map[string]int64{"ann": 50}, nil)

	// A run that cannot commit leaves the file as it was, and the next one takes its changes.
	transfer()
	must(os.Mkdir(path+".new", 0o700))
	if mirror.Sync(t.Context(), accounts, path, false) == nil {
		t.Fatal("the run did not fail")
	}
	must(os.Remove(path + ".new"))
	want(map[string]int64{"ann": 40, "bob": 10}, map[string]int{"ann": 1, "bob": 1})

	// A mirror that was away for too long starts again.
	transfer()
	accounts.Advance(2 * time.Hour)
	want(map[string]int64{"ann": 30, "bob": 20}, nil)
}
