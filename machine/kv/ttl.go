package kv

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/machine"
)

// The bounds of a time to live. One outside them is most likely a number in the wrong unit.
const (
	MinTTL = time.Millisecond
	MaxTTL = 10 * 365 * 24 * time.Hour
)

// PutTTL is Put for a key that is deleted once ttl has passed, unless it is put again before. Only a
// stale read can see it later. It fails with ErrTTL.
func (s *Store) PutTTL(ctx context.Context, key string, value []byte, ttl time.Duration, opts ...machine.Option) (uint64, error) {
	return s.putTTL(ctx, key, expiring{put: versioned{value: value}, ttl: ttl}, opts)
}

// PutIfTTL is PutTTL under the condition of PutIf.
func (s *Store) PutIfTTL(ctx context.Context, key string, value []byte, revision uint64, ttl time.Duration, opts ...machine.Option) (uint64, error) {
	return s.putTTL(ctx, key, expiring{put: versioned{value: value, revision: revision}, compare: true, ttl: ttl}, opts)
}

func (s *Store) putTTL(ctx context.Context, key string, arg expiring, opts []machine.Option) (uint64, error) {
	if err := arg.check(); err != nil {
		return 0, err
	}
	return putTTLCommand.Call(ctx, s.caller, key, arg, opts...)
}

func putTTL(tx *machine.Tx, arg expiring) (uint64, error) {
	if err := arg.check(); err != nil {
		return 0, err
	}
	if arg.compare {
		if err := checkRevision(tx, arg.put.revision); err != nil {
			return 0, err
		}
	}
	stored.Set(tx, string(arg.put.value))
	tx.ExpireAt(tx.Now().Add(arg.ttl))
	return tx.NextRevision(), nil
}

// expiring is the argument of put_ttl. It packs itself for the reason that versioned does.
type expiring struct {
	put versioned
	// compare makes put's revision a condition.
	compare bool
	ttl     time.Duration
}

func (e *expiring) check() error {
	if e.ttl < MinTTL || e.ttl > MaxTTL {
		return ErrTTL.With(fmt.Sprintf("%v is not from %v to 10 years", e.ttl, MinTTL))
	}
	return checkSize(len(e.put.value))
}

const ttlBytes = 8

func (e *expiring) AppendPacked(dst []byte) []byte {
	var compare byte
	if e.compare {
		compare = 1
	}
	return e.put.AppendPacked(append(binary.BigEndian.AppendUint64(dst, uint64(e.ttl)), compare))
}

func (e *expiring) Unpack(data []byte) error {
	if len(data) <= ttlBytes {
		return errors.New("it is too short to hold a TTL")
	}
	e.ttl, e.compare = time.Duration(binary.BigEndian.Uint64(data)), data[ttlBytes] != 0
	return e.put.Unpack(data[ttlBytes+1:])
}

type expiringJSON struct {
	versionedJSON
	TTL string `json:"ttl" machine:"duration"`
}

func (*expiring) JSONShape() any { return expiringJSON{} }

func (e *expiring) UnmarshalJSON(text []byte) error {
	in, err := machine.DecodeJSON[expiringJSON](text)
	if err != nil {
		return err
	}
	var ok bool
	e.put.value, ok = in.value()
	if !ok {
		return errors.New(`give either "value" or "value_base64"`)
	}
	e.ttl, err = time.ParseDuration(in.TTL)
	if err != nil {
		return errors.New(`give "ttl" as a time with its unit, such as "500ms", "10s" or "7d"`)
	}
	e.compare, e.put.revision = in.Revision.given, in.Revision.number
	return nil
}
