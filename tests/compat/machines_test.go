package compat

import (
	"encoding/json"
	"io"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/shardd/shardd/machine"
)

// The fixtures' logs call these machines, so what they do never changes.

// shelf has a field for each codec, and a table for each form of table key.
var (
	shelf       = machine.New("shelf")
	errNegative = machine.NewError(shelf, "the count would be negative")

	title    = machine.NewValue[string](shelf, "title")
	blob     = machine.NewValue[[]byte](shelf, "blob")
	count    = machine.NewValue[int64](shelf, "count")
	label    = machine.NewValue[details](shelf, "label")
	loan     = machine.NewValue[*durationpb.Duration](shelf, "loan")
	rings    = machine.NewValue[int](shelf, "rings")
	revision = machine.NewValue[uint64](shelf, "revision")
	byName   = machine.NewTable[string, int64](shelf, "names")
	byNumber = machine.NewTable[int64, string](shelf, "numbers")
)

// details has what two encoders of JSON are most likely to spell differently.
type details struct {
	Text    string
	Numbers []float64
	Map     map[string]bool
	Bytes   []byte
	None    []int
	At      time.Time
}

type row struct {
	Number int64
	Name   string
}

// item is all that a key holds.
type item struct {
	Title string
	Blob  []byte
	Count int64
	Label details
	Loan  time.Duration
	Rings int
	// Rows is byNumber in order, and Names is byName in order.
	Rows, Names []row
	// Misdated is set if the key's revision is not the one that its last write was given.
	Misdated bool
}

var (
	fill = machine.NewCommand(shelf, "fill", func(tx *machine.Tx, it item) (struct{}, error) {
		title.Set(tx, it.Title)
		blob.Set(tx, it.Blob)
		label.Set(tx, it.Label)
		loan.Set(tx, durationpb.New(it.Loan))
		for _, r := range it.Rows {
			byNumber.Set(tx, r.Number, r.Name)
			byName.Set(tx, r.Name, r.Number)
		}
		revision.Set(tx, tx.NextRevision())
		return struct{}{}, nil
	})
	add = machine.NewCommand(shelf, "add", func(tx *machine.Tx, amount int64) (int64, error) {
		sum := count.Get(tx) + amount
		if sum < 0 {
			return 0, errNegative
		}
		count.Set(tx, sum)
		revision.Set(tx, tx.NextRevision())
		return sum, nil
	})
	dropRow = machine.NewCommand(shelf, "drop", func(tx *machine.Tx, number int64) (struct{}, error) {
		byName.Delete(tx, byNumber.Get(tx, number))
		byNumber.Delete(tx, number)
		revision.Set(tx, tx.NextRevision())
		return struct{}{}, nil
	})
	erase = machine.NewCommand(shelf, "erase", func(tx *machine.Tx, _ struct{}) (struct{}, error) {
		tx.DeleteKey()
		return struct{}{}, nil
	})

	bell = machine.NewTimer(shelf, "bell", func(tx *machine.Tx) error {
		rings.Set(tx, rings.Get(tx)+1)
		revision.Set(tx, tx.NextRevision())
		return nil
	})
	arm = machine.NewCommand(shelf, "arm", func(tx *machine.Tx, at time.Time) (struct{}, error) {
		bell.Set(tx, at)
		return struct{}{}, nil
	})

	read = machine.NewQuery(shelf, "read", func(v *machine.View, _ struct{}) (item, error) {
		it := item{
			Title: title.Get(v), Blob: blob.Get(v), Count: count.Get(v), Label: label.Get(v), Loan: loan.Get(v).AsDuration(),
			Rings: rings.Get(v), Misdated: revision.Get(v) != v.Revision(),
		}
		for number, name := range byNumber.Ascend(v) {
			it.Rows = append(it.Rows, row{number, name})
		}
		for name, number := range byName.Ascend(v) {
			it.Names = append(it.Names, row{number, name})
		}
		return it, nil
	})
)

// diary is an FSM that keeps every line that it is given.
var diary = machine.NewFSM("diary", func() *lines { return new(lines) })

type lines []string

func (l *lines) Apply(_ machine.Entry, line string) (int, error) {
	*l = append(*l, line)
	return len(*l), nil
}

func (l *lines) Query(string, struct{}) ([]string, error) { return *l, nil }
func (l *lines) Snapshot(w io.Writer) error               { return json.NewEncoder(w).Encode(l) }
func (l *lines) Restore(r io.Reader) error                { return json.NewDecoder(r).Decode(l) }
