package statedb

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// text draws short strings of the bytes that the encoding treats specially, so that they often
// collide or are prefixes of each other.
func text(t *rapid.T, label string) string {
	return string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 2, 3, 'a', 255}), 0, 3).Draw(t, label))
}

func drawKey(t *rapid.T) Key {
	return Key{rapid.SampledFrom([]base.SpaceID{255, 256, 1<<64 - 1}).Draw(t, "space"), base.Position(text(t, "position"))}
}

func drawSpan(t *rapid.T) base.Span {
	return base.Span{Start: base.Position(text(t, "start")), End: base.Position(text(t, "end"))}
}

func checkOrder(t tester, a Key, aField string, b Key, bField string) {
	keys := cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Position, b.Position))
	aHead, bHead := appendKey(nil, a, markHead, ""), appendKey(nil, b, markHead, "")
	x, y := appendKey(nil, a, markField, aField), appendKey(nil, b, markField, bField)
	if bytes.Compare(x, y) != cmp.Or(keys, cmp.Compare(aField, bField)) ||
		bytes.Compare(aHead, bHead) != keys || bytes.Compare(aHead, y) != cmp.Or(keys, -1) {
		t.Fatalf("%q %q and %q %q are encoded out of order", a.Position, aField, b.Position, bField)
	}
	if got, err := decodeDataKey(x); err != nil || got.head || got.position() != a.Position || string(got.field) != aField {
		t.Fatalf("%q %q decodes as %+v, %v", a.Position, aField, got, err)
	}
}

func TestKeysSortByPositionThenField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			checkOrder(t, drawKey(t), text(t, "field"), drawKey(t), text(t, "field"))
		}
	})
}

func TestSpanBoundsHoldWholeKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		space, span := drawKey(t).Space, drawSpan(t)
		b := spanBounds(space, span)
		for range 30 {
			k := drawKey(t)
			for _, key := range [][]byte{appendKey(nil, k, markHead, ""), appendKey(nil, k, markField, text(t, "field"))} {
				inside := bytes.Compare(key, b.lower) >= 0 && bytes.Compare(key, b.upper) < 0
				if inside != (k.Space == space && span.Contains(k.Position)) {
					t.Fatalf("%x inside: %v", key, inside)
				}
			}
		}
	})
}

func FuzzKeyOrder(f *testing.F) {
	f.Add("a", "b", "a\x00", "")
	f.Add("", "\xff", "\x00\x02", "\x00")
	f.Fuzz(func(t *testing.T, a, aField, b, bField string) {
		checkOrder(t, Key{2, base.Position(a)}, aField, Key{2, base.Position(b)}, bField)
	})
}

func FuzzDecodeDataKey(f *testing.F) {
	k := Key{0, "a\x00\xffb"}
	for _, key := range [][]byte{
		appendKey(nil, k, markHead, ""), appendKey(nil, k, markField, "\x00f"), appendKey(nil, k, markHead, "x"),
		appendKey(nil, k, markEnd, ""), append(appendBound(nil, k), 0), appendBound(nil, Key{0, "\x00"}), {dataPrefix},
	} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		k, err := decodeDataKey(key)
		if err != nil {
			return
		}
		mark := byte(markField)
		if k.head {
			mark = markHead
		}
		if again := appendKey(nil, Key{0, k.position()}, mark, string(k.field)); !bytes.Equal(again[idKeyBytes:], key[idKeyBytes:]) {
			t.Fatalf("%x came back as %x", key, again)
		}
	})
}

// An import writes its tables in a Sink's order, so that must be the DB's order too.
func TestKindsOfKeyRecordFitAmongTheOtherKeys(t *testing.T) {
	if all := prefixes(); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Errorf("a prefix is used twice in %q", all)
	}
	ranges := shardRanges(&pb.ShardState{Changes: &pb.Ledger{Open: &pb.Ledger_Mark{Bucket: 1, Revision: 1}}})
	if !slices.IsSortedFunc(ranges, func(a, b bounds) int { return bytes.Compare(a.lower, b.lower) }) {
		t.Errorf("a shard's ranges are out of order: %q", ranges)
	}
}
