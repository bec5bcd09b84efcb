package machine

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
)

// TableKey is the types that a [Table] can be keyed by.
type TableKey interface {
	~string | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// An integer key is a tag and then its n significant bytes, big-endian. The tag is tagZero+n, or
// tagZero-1-n for a negative number, so byte order is numeric order. The form does not depend on
// the Go type, which can therefore be widened later.
const tagZero = 0x80

// joinKey returns prefix followed by key's stored form.
func joinKey[K TableKey](prefix string, key K) string {
	var number uint64
	var negative bool
	switch v := reflect.ValueOf(key); {
	case v.CanInt():
		number, negative = uint64(v.Int()), v.Int() < 0
	case v.CanUint():
		number = v.Uint()
	default:
		return prefix + v.String()
	}
	n := (bits.Len64(number) + 7) / 8
	tag := tagZero + n
	if negative {
		n = (bits.Len64(^number) + 7) / 8
		tag = tagZero - 1 - n
	}
	var buf [9]byte
	binary.BigEndian.PutUint64(buf[1:], number)
	buf[8-n] = byte(tag)
	return prefix + string(buf[8-n:])
}

// parseKey undoes joinKey, and reports whether K can hold what is stored.
func parseKey[K TableKey](stored string) (key K, ok bool) {
	v := reflect.ValueOf(&key).Elem()
	if v.Kind() == reflect.String {
		v.SetString(stored)
		return key, true
	}
	if stored == "" {
		return key, false
	}
	var number uint64
	n, negative := int(stored[0])-tagZero, stored[0] < tagZero
	if negative {
		n, number = -1-n, math.MaxUint64
	}
	if n > 8 || n != len(stored)-1 {
		return key, false
	}
	for i := range n {
		number = number<<8 | uint64(stored[1+i])
	}
	if v.CanUint() {
		v.SetUint(number)
		return key, !negative && v.Uint() == number
	}
	v.SetInt(int64(number))
	return key, v.Int() == int64(number) && negative == (v.Int() < 0)
}
