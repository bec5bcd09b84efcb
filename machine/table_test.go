package machine_test

import (
	"iter"
	"math"
	"slices"
	"testing"

	"github.com/shardd/shardd/machine"
)

func keysOf[K, V any](rows iter.Seq2[K, V]) []K {
	keys := []K{}
	for key := range rows {
		keys = append(keys, key)
	}
	return keys
}

func reversed[K any](keys []K) []K {
	keys = slices.Clone(keys)
	slices.Reverse(keys)
	return keys
}

// checkWalks tries every walk between every pair of keys, which are given in order.
func checkWalks[K machine.TableKey](t *testing.T, keys ...K) {
	r := newRig(t)
	table := machine.NewTable[K, int](r.m, "t")
	neighbours := []*machine.Table[K, int]{machine.NewTable[K, int](r.m, "s"), machine.NewTable[K, int](r.m, "t-")}
	r.do(func(tx *machine.Tx) {
		for i, key := range slices.Backward(keys) {
			table.Set(tx, key, i)
			for _, neighbour := range neighbours {
				neighbour.Set(tx, key, -1)
			}
		}
		equal(t, keysOf(table.Ascend(tx)), keys)
		equal(t, keysOf(table.Descend(tx)), reversed(keys))
		for i, low := range keys {
			equal(t, table.Get(tx, low), i)
			equal(t, keysOf(table.AscendFrom(tx, low)), keys[i:])
			equal(t, keysOf(table.DescendFrom(tx, low)), reversed(keys[:i+1]))
			for j, high := range keys {
				equal(t, keysOf(table.AscendRange(tx, low, high)), keys[i:max(i, j)])
				equal(t, keysOf(table.DescendRange(tx, low, high)), reversed(keys[i:max(i, j)]))
			}
		}
	})
}

func TestTablesWalkInKeyOrder(t *testing.T) {
	type name string
	checkWalks[name](t, "", "\x00", "\x00\x00", "a", "a\x00", "ab", "\xff", "\xff\xff")
	checkWalks[int64](t, math.MinInt64, -1<<32, -65537, -257, -256, -255, -2, -1, 0, 1, 255, 256, 1<<32, math.MaxInt64)
	checkWalks[int8](t, -128, -1, 0, 127)
	checkWalks[uint64](t, 0, 1, 255, 256, math.MaxInt64, math.MaxInt64+1, math.MaxUint64)
}

func TestATableCanChangeDuringAWalk(t *testing.T) {
	r := newRig(t)
	table := machine.NewTable[int, string](r.m, "t")
	r.do(func(tx *machine.Tx) {
		table.Set(tx, 1, "x")
		for key, value := range table.Ascend(tx) {
			if key == 3 {
				break
			}
			table.Delete(tx, key)
			table.Set(tx, key+1, value+"x")
		}
	})
	// The stored form is a format: data outlives the build that wrote it.
	equal(t, r.fields(), map[string][]byte{"t\x00\x81\x03": []byte("xxx")})
}

// walkAs reads stored field names through a table keyed by K.
func walkAs[K machine.TableKey](t *testing.T, stored string) ([]K, error) {
	r := newRig(t)
	table := machine.NewTable[K, int](r.m, "t")
	r.plant("t\x00"+stored, "0")
	var keys []K
	err := r.try(func(tx *machine.Tx) error { keys = keysOf(table.Ascend(tx)); return nil })
	return keys, err
}

func TestAKeyThatItsTypeCannotHoldIsNamed(t *testing.T) {
	keys, err := walkAs[int16](t, "\x82\x01\x00")
	equal(t, keys, []int16{256})
	equal(t, err, nil)
	for _, stored := range []string{"\x82\x01\x00", "\x88\xff\xff\xff\xff\xff\xff\xff\xff", "text", ""} {
		_, err = walkAs[int8](t, stored)
		wantError(t, err, machine.ErrPanicked, "does not decode as int8")
	}
	_, err = walkAs[uint64](t, "\x7f")
	wantError(t, err, machine.ErrPanicked, "does not decode as uint64")
}
