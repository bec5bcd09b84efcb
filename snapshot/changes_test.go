package snapshot

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// keep gives the shard a change of that size under each letter, in each bucket.
func (s store) keep(revision base.Revision, letters string, bytes int, buckets ...base.Time) {
	b, state := s.NewBatch(), shardState(uint64(revision))
	era := new(pb.Ledger_Era)
	for _, bucket := range buckets {
		era.Marks = append(era.Marks, &pb.Ledger_Mark{Bucket: int64(bucket), Revision: uint64(revision)})
		for _, letter := range letters {
			b.PutChange(space, statedb.Change{Bucket: bucket, Position: base.Position(letter) + "\x00", Revision: revision, Packed: make([]byte, bytes)})
		}
	}
	state.Changes = &pb.Ledger{Eras: []*pb.Ledger_Era{era}}
	b.PutState(state)
	must(s.t, b.Commit())
}

func (s store) changes(span base.Span) (lines []string) {
	for bucket := range base.Time(5) {
		must(s.t, s.Changes(space, statedb.ChangeWindow{Bucket: bucket, Span: span, Through: 100}, func(c statedb.Change) bool {
			lines = append(lines, fmt.Sprintf("%q %d %d %d", c.Position, c.Bucket, c.Revision, len(c.Packed)))
			return true
		}))
	}
	return lines
}

func TestInstallReplacesTheChangesOfTheClearedSpanAndNoMore(t *testing.T) {
	for name, bytes := range map[string]int{"in memory": 1, "in tables": 20_000} {
		t.Run(name, func(t *testing.T) {
			from, to := newStore(t), newStore(t)
			from.keep(9, "cdop", bytes, 2, 3)
			to.keep(3, "abcdegopqrs", 1, 1, 2, 4)
			want := slices.Concat(to.changes(base.Span{End: "b"}), from.changes(base.Span{Start: "d", End: "p"}), to.changes(base.Span{Start: "r"}))
			to.install(from, base.Span{Start: "b", End: "r"})
			got := to.changes(base.Span{})
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
