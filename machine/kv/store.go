package kv

import (
	"context"
	"errors"
	"iter"

	"github.com/shardd/shardd/machine"
)

// Entry is a key as it stood at one moment.
type Entry struct {
	// Key is any bytes.
	Key string
	// Value is the caller's own copy.
	Value []byte
	// Revision is that of the key's last write. Give it to [Store.PutIf] to write only if there has
	// been none since.
	Revision uint64
}

// Store calls the kv machine in one space. It is as safe for concurrent use as its Caller.
type Store struct {
	caller machine.Caller
}

// NewStore returns a Store on a space that the kv machine serves.
func NewStore(caller machine.Caller) *Store { return &Store{caller: caller} }

// Get returns the key's entry, or ErrNotFound.
func (s *Store) Get(ctx context.Context, key string, opts ...machine.Option) (Entry, error) {
	found, err := getQuery.Call(ctx, s.caller, key, struct{}{}, opts...)
	if err != nil {
		return Entry{}, err
	}
	return Entry{Key: key, Value: found.value, Revision: found.revision}, nil
}

// Put sets the key's value, and returns its new revision. It clears any TTL.
func (s *Store) Put(ctx context.Context, key string, value []byte, opts ...machine.Option) (uint64, error) {
	if err := checkSize(len(value)); err != nil {
		return 0, err
	}
	return putCommand.Call(ctx, s.caller, key, string(value), opts...)
}

// PutIf is Put if the key is at revision, and otherwise fails with ErrRevision. Revision zero means
// that the key must not exist.
func (s *Store) PutIf(ctx context.Context, key string, value []byte, revision uint64, opts ...machine.Option) (uint64, error) {
	if err := checkSize(len(value)); err != nil {
		return 0, err
	}
	return putIfCommand.Call(ctx, s.caller, key, versioned{value: value, revision: revision}, opts...)
}

// Delete removes the key, or fails with ErrNotFound.
func (s *Store) Delete(ctx context.Context, key string, opts ...machine.Option) error {
	_, err := deleteCommand.Call(ctx, s.caller, key, struct{}{}, opts...)
	return err
}

// DeleteIf is Delete, but fails with ErrRevision if the key exists at another revision.
func (s *Store) DeleteIf(ctx context.Context, key string, revision uint64, opts ...machine.Option) error {
	_, err := deleteIfCommand.Call(ctx, s.caller, key, revision, opts...)
	return err
}

// Incr adds by to the number that the key holds as decimal text, and returns the sum. A key that
// does not exist counts as zero, and one with a TTL keeps it. It fails with ErrNotNumber or
// ErrOverflow.
func (s *Store) Incr(ctx context.Context, key string, by int64, opts ...machine.Option) (int64, error) {
	return incrCommand.Call(ctx, s.caller, key, by, opts...)
}

// Scan yields the entries of keys, as [machine.Query.Scan] does.
func Scan(ctx context.Context, s machine.Scanner, keys machine.Keys, opts ...machine.Option) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for row, err := range getQuery.Scan(ctx, s, keys, struct{}{}, opts...) {
			if errors.Is(err, ErrNotFound) {
				continue // deleted since it was listed
			}
			if !yield(Entry{Key: row.Key, Value: row.Result.value, Revision: row.Result.revision}, err) {
				return
			}
		}
	}
}
