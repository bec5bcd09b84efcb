// Package mirror keeps a second store in step with a bank, by the change feed. The store is a file here, and could as
// well be a database: all that matters is that it commits the cursor together with its own writes.
package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
)

// Store is what the file holds.
type Store struct {
	Cursor   machine.Cursor   `json:"cursor"`
	Balances map[string]int64 `json:"balances"`
	// Deposits counts each account's changes since the snapshot. It would be wrong if one were missed or applied twice.
	Deposits map[string]int `json:"deposits"`
}

func newStore() Store {
	return Store{Cursor: machine.FromSnapshot, Balances: map[string]int64{}, Deposits: map[string]int{}}
}

// Load reads the file. If there is none, the store is empty, and starts from a snapshot.
func Load(path string) (Store, error) {
	store := newStore()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return store, nil
	} else if err != nil {
		return store, err
	}
	return store, json.Unmarshal(data, &store)
}

// Sync brings the file up to date with the accounts. With follow it then keeps it so, until ctx ends. It may be killed at
// any moment, and run again.
func Sync(ctx context.Context, accounts machine.Feed, path string, follow bool) error {
	store, err := Load(path)
	if err != nil {
		return err
	}
	for {
		err := store.read(ctx, accounts, path, follow)
		if !errors.Is(err, machine.ErrCursorTooOld) && !errors.Is(err, machine.ErrOtherHistory) {
			return err
		}
		// A snapshot does not name the keys that are gone, so it needs an empty store.
		store = newStore()
	}
}

func (s *Store) read(ctx context.Context, accounts machine.Feed, path string, follow bool) error {
	for batch, err := range accounts.Changes(ctx, machine.ChangesRequest{From: s.Cursor, Follow: follow}) {
		if err != nil {
			return err
		}
		for _, change := range batch.Changes {
			s.Balances[change.Key], err = bank.BalanceAfter(change)
			if err != nil {
				return err
			}
			if change.Operation != "" {
				s.Deposits[change.Key]++
			}
		}
		s.Cursor = batch.Cursor()
		if err := s.commit(path); err != nil {
			return err
		}
	}
	return nil
}

// commit replaces the file in one step. A crash leaves the old or the new one, each with the cursor that fits it.
func (s *Store) commit(path string) error {
	draft, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(draft).Encode(s), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
