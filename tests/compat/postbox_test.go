package compat

import (
	"time"

	"github.com/shardd/shardd/machine"
)

// postbox is the machine of the fixtures that have messages and transactions. Those call it, so what it does never changes.
var (
	postbox = machine.New("postbox")
	errShut = machine.NewError(postbox, "the box is shut")

	letters = machine.NewValue[[]string](postbox, "letters")
	opened  = machine.NewValue[bool](postbox, "opened")
)

// letter is text for a box. Unless that has been opened, the letter waits if it is patient, and fails if it is fragile.
type letter struct {
	Space, Key, Text string
	Delay            time.Duration
	Patient, Fragile bool
}

var (
	insert = machine.NewCommand(postbox, "insert", func(tx *machine.Tx, l letter) (struct{}, error) {
		switch {
		case l.Patient && !opened.Get(tx):
			return struct{}{}, tx.Wait(time.Time{})
		case l.Fragile && !opened.Get(tx):
			return struct{}{}, errShut
		}
		letters.Set(tx, append(letters.Get(tx), l.Text))
		return struct{}{}, nil
	})
	mail = machine.NewCommand(postbox, "mail", func(tx *machine.Tx, l letter) (struct{}, error) {
		insert.Send(tx, l.Space, l.Key, l, machine.Delay(l.Delay))
		return struct{}{}, nil
	})
	openBox = machine.NewCommand(postbox, "open", func(tx *machine.Tx, _ struct{}) (struct{}, error) {
		opened.Set(tx, true)
		return struct{}{}, nil
	})
	peek = machine.NewQuery(postbox, "peek", func(v *machine.View, _ struct{}) ([]string, error) { return letters.Get(v), nil })
)
