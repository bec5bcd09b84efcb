package web_test

import (
	"os"
	"time"

	"github.com/shardd/shardd/machine"
)

// notes is a machine with something of everything that the routes and the dashboard show.
var (
	notes    = machine.New("notes")
	errEmpty = machine.NewError(notes, "the note is empty")

	title = machine.NewValue[string](notes, "title")
	words = machine.NewValue[int64](notes, "words")
	lines = machine.NewTable[int, string](notes, "lines")

	_ = machine.NewCommand(notes, "write", func(tx *machine.Tx, l line) (int64, error) {
		if l.Text == "" {
			return 0, errEmpty
		}
		lines.Set(tx, l.Number, l.Text)
		words.Set(tx, words.Get(tx)+l.Words)
		return words.Get(tx), nil
	})
	_ = machine.NewCommand(notes, "name", func(tx *machine.Tx, name string) (struct{}, error) {
		title.Set(tx, name)
		return struct{}{}, nil
	})
	_ = machine.NewCommand(notes, "erase", func(tx *machine.Tx, number int) (struct{}, error) {
		lines.Delete(tx, number)
		return struct{}{}, nil
	})
	_ = machine.NewQuery(notes, "read", func(v *machine.View, _ struct{}) (note, error) {
		n := note{Title: title.Get(v)}
		for _, text := range lines.Ascend(v) {
			n.Lines = append(n.Lines, text)
		}
		if n.Lines == nil {
			return n, errEmpty
		}
		return n, nil
	})

	// refuse fails every message that reaches it, with the message's own text.
	refuse = machine.NewCommand(notes, "refuse", func(_ *machine.Tx, text string) (struct{}, error) {
		return struct{}{}, errEmpty.With(text)
	})
	// dawdle leaves every message waiting.
	dawdle = machine.NewCommand(notes, "dawdle", func(tx *machine.Tx, _ string) (struct{}, error) {
		return struct{}{}, tx.Wait(time.Time{})
	})
	_ = machine.NewCommand(notes, "send", func(tx *machine.Tx, l letter) (struct{}, error) {
		for range l.Refused {
			refuse.Send(tx, "", l.To, l.Text)
		}
		if l.Waits {
			dawdle.Send(tx, "", l.To, l.Text)
		}
		return struct{}{}, nil
	})
	_ = machine.NewCommand(notes, "remind", func(tx *machine.Tx, after time.Duration) (struct{}, error) {
		reminder.Set(tx, tx.Now().Add(after))
		return struct{}{}, nil
	})
	reminder = machine.NewTimer(notes, "reminder", func(*machine.Tx) error { return nil })
	_        = machine.NewCommand(notes, "crash", func(*machine.Tx, struct{}) (struct{}, error) {
		os.Exit(7)
		return struct{}{}, nil
	})
)

type line struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
	Words  int64  `json:"words"`
}

type note struct {
	Title string   `json:"title"`
	Lines []string `json:"lines"`
}

type letter struct {
	To      string `json:"to"`
	Text    string `json:"text"`
	Refused int    `json:"refused"`
	Waits   bool   `json:"waits"`
}
