package kv

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/shardd/shardd/machine"
)

// Watch yields the key's entry as it is now, and then each later state that it sees. A key that does
// not exist is an Entry with revision zero. An error, such as the end of ctx, is the last thing that
// it yields.
//
// It follows states, not writes: changes in quick succession, or while the loop's body runs, come as
// the last of them, and a key that is made and deleted meanwhile is missed. It never goes back, and
// always reaches the latest state.
func (s *Store) Watch(ctx context.Context, key string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		state, err := getQuery.Call(ctx, s.caller, key, struct{}{})
		if errors.Is(err, ErrNotFound) {
			err = nil
		}
		for err == nil {
			if !yield(Entry{Key: key, Value: state.value, Revision: state.revision}, nil) {
				return
			}
			state, err = watchQuery.Call(ctx, s.caller, key, state.revision)
			if state.revision == 0 {
				state.value = nil
			}
		}
		yield(Entry{}, err)
	}
}

func watch(v *machine.View, seen uint64) (versioned, error) {
	if v.Revision() == seen {
		return versioned{}, v.Wait(time.Time{})
	}
	return versioned{value: []byte(stored.Get(v)), revision: v.Revision()}, nil
}
