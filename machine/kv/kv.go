// Package kv is the built-in key-value machine: get, put, delete, increment, compare on revision,
// expiry and watch. Keys and values are any bytes. It is written with the public SDK alone.
//
// Go programs use a [Store]. Callers that speak JSON, such as `shardctl call` and grpcurl, use:
//
//	operation  argument                           result
//	get        none                               {"value": "hello", "revision": 7}
//	put        "hello"                            the new revision
//	put_if     {"value": "hello", "revision": 7}  the new revision
//	put_ttl    {"value": "hello", "ttl": "10s"}   the new revision
//	delete     none                               {}
//	delete_if  the revision                       {}
//	incr       the amount                         the new number
//	watch      the revision last seen             as get, once the key is at another
//
// put_ttl may also have a "revision", as in put_if. To watch, an absent key is at revision 0.
//
// A value that is not UTF-8 is {"base64": "..."} as the argument of put, and goes under
// "value_base64" in place of "value" elsewhere.
package kv

import (
	"fmt"
	"strconv"
	"time"

	"github.com/shardd/shardd/machine"
)

// MaxValueBytes bounds a value. It leaves room for the key and revision that travel with one.
const MaxValueBytes = 4<<20 - 64<<10

// Machine is the machine named "kv". Every node runs it unless given another of that name.
var Machine = machine.New("kv")

var (
	// ErrNotFound means that the key does not exist.
	ErrNotFound = machine.NewError(Machine, "key not found")
	// ErrRevision means that the key is not at the revision that the call required.
	ErrRevision = machine.NewError(Machine, "revision does not match")
	// ErrNotNumber means that the value to increment is not a 64-bit integer in decimal.
	ErrNotNumber = machine.NewError(Machine, "value is not a 64-bit decimal integer")
	// ErrOverflow means that an increment would leave the range of an int64.
	ErrOverflow = machine.NewError(Machine, "increment overflows a 64-bit integer")
	// ErrTooLarge means that a value is over MaxValueBytes.
	ErrTooLarge = machine.NewError(Machine, "value too large")
	// ErrTTL means that a time to live is not from MinTTL to MaxTTL.
	ErrTTL = machine.NewError(Machine, "invalid TTL")
)

// A value is held as a string, which cannot change and so is stored without a second copy.
var stored = machine.NewValue[string](Machine, "v")

var (
	getQuery        = machine.NewQuery(Machine, "get", get)
	watchQuery      = machine.NewQuery(Machine, "watch", watch)
	putCommand      = machine.NewCommand(Machine, "put", put)
	putIfCommand    = machine.NewCommand(Machine, "put_if", putIf)
	putTTLCommand   = machine.NewCommand(Machine, "put_ttl", putTTL)
	deleteCommand   = machine.NewCommand(Machine, "delete", remove)
	deleteIfCommand = machine.NewCommand(Machine, "delete_if", removeIf)
	incrCommand     = machine.NewCommand(Machine, "incr", incr)
)

func get(v *machine.View, _ struct{}) (versioned, error) {
	value, ok := stored.Lookup(v)
	if !ok {
		return versioned{}, ErrNotFound
	}
	return versioned{value: []byte(value), revision: v.Revision()}, nil
}

// put reads nothing, so it never waits for the disk.
func put(tx *machine.Tx, value string) (uint64, error) {
	if err := checkSize(len(value)); err != nil {
		return 0, err
	}
	stored.Set(tx, value)
	tx.ExpireAt(time.Time{})
	return tx.NextRevision(), nil
}

func putIf(tx *machine.Tx, arg versioned) (uint64, error) {
	if err := checkRevision(tx, arg.revision); err != nil {
		return 0, err
	}
	return put(tx, string(arg.value))
}

func remove(tx *machine.Tx, _ struct{}) (struct{}, error) {
	return removeIf(tx, tx.Revision())
}

func removeIf(tx *machine.Tx, revision uint64) (struct{}, error) {
	if tx.Revision() == 0 {
		return struct{}{}, ErrNotFound
	}
	if err := checkRevision(tx, revision); err != nil {
		return struct{}{}, err
	}
	tx.DeleteKey()
	return struct{}{}, nil
}

func incr(tx *machine.Tx, by int64) (int64, error) {
	var number int64
	if text, ok := stored.Lookup(tx); ok {
		var err error
		number, err = strconv.ParseInt(text, 10, 64)
		if err != nil {
			return 0, ErrNotNumber
		}
	}
	sum := number + by
	if (sum < number) != (by < 0) {
		return 0, ErrOverflow.With(fmt.Sprintf("%d%+d", number, by))
	}
	stored.Set(tx, strconv.FormatInt(sum, 10))
	return sum, nil
}

func checkSize(size int) error {
	if size > MaxValueBytes {
		return ErrTooLarge.With(fmt.Sprintf("%d bytes, and the limit is %d", size, MaxValueBytes))
	}
	return nil
}

func checkRevision(tx *machine.Tx, want uint64) error {
	switch have := tx.Revision(); {
	case have == want:
		return nil
	case have == 0:
		return ErrRevision.With("the key does not exist")
	case want == 0:
		return ErrRevision.With(fmt.Sprintf("the key exists, at revision %d", have))
	default:
		return ErrRevision.With(fmt.Sprintf("the key is at revision %d, not %d", have, want))
	}
}
