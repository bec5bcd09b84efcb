package statedb

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

func TestIdempotencyRecordsCountTowardsSizeAndMiddle(t *testing.T) {
	const keys, resultBytes = 100, 1000
	db := create(t, true)
	batch := db.NewBatch()
	batch.PutKey(Key{Space: 1, Position: "k00"}, 1)
	for i := range keys {
		for _, name := range []string{"a", "b"} {
			position := base.Position(fmt.Sprintf("k%02d", i))
			batch.PutKeyRecord(1, KeyRecord{wire.IdempotencyRecord, position, name, 1, make([]byte, resultBytes)})
		}
	}
	must(t, batch.Commit())

	size, err := db.Size(1, base.Span{})
	must(t, err)
	if want := int64(len("k00") + 2*keys*(len("a")+timeBytes+resultBytes)); size != want {
		t.Errorf("the size is %d, want %d", size, want)
	}
	middle, err := db.Middle(1, base.Span{})
	must(t, err)
	if middle != "k50" {
		t.Errorf("the middle is %q, want k50", middle)
	}
}
