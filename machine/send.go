package machine

import (
	"fmt"
	"reflect"
	"time"

	"github.com/shardd/shardd/internal/definition"
)

// Send has the command run on key, in the space of that name or, if space is empty, in the sender's own. The message
// is among the effects of tx, so it is sent only if the handler succeeds. It then takes effect exactly once, and after
// those that tx's key has sent to the same key before.
//
// The command's result is dropped. Its error goes to the command that [OnError] names, or else the message is kept for
// an operator. If the command waits, so do the later messages between those two keys, and no others.
//
// The handler that calls Send fails if there is no such space, or if another machine serves it. It waits while its key
// has a megabyte of messages that have not been delivered.
func (c *Command[A, R]) Send(tx *Tx, space, key string, arg A, opts ...SendOption) {
	store := tx.view.open()
	if c == nil || c.op.machine == nil {
		panic("machine: Send was called on a Command that NewCommand or DeclareCommand did not make")
	}
	if c.op.machine.engine().FSM() {
		panic(fmt.Sprintf("machine: a message was sent to machine %q, which is an FSM and has no keys", c.op.machine.Name()))
	}
	argument, err := c.op.argument.encode(arg)
	if err != nil {
		panic(fmt.Sprintf("machine: the argument for a message to %q cannot be encoded: %v", c.op.name, err))
	}
	message := definition.Message{Space: space, Machine: c.op.machine.Name(), Key: key, Operation: c.op.name, Argument: argument}
	for _, option := range opts {
		if option.apply != nil {
			option.apply(tx, reflect.TypeFor[A](), &message)
		}
	}
	store.Send(message)
}

// SendOption adjusts one message. Of two of the same kind, the later counts.
type SendOption struct {
	apply func(tx *Tx, argument reflect.Type, m *definition.Message)
}

// Delay holds a message back for d. It takes its place among the sender's messages when it comes due. Deleting the
// sender's key does not cancel it.
func Delay(d time.Duration) SendOption {
	return SendOption{func(tx *Tx, _ reflect.Type, m *definition.Message) {
		m.Due = 0
		if d > 0 {
			m.Due = moment("Delay", tx.Now().Add(d))
		}
	}}
}

// OnError has c run on the sender's key, with the message's argument, if the message's command returns an error or
// panics. [Tx.Cause] then has that error. c must belong to the sender's machine, and take the same type of argument.
func OnError[A, R any](c *Command[A, R]) SendOption {
	return SendOption{func(tx *Tx, argument reflect.Type, m *definition.Message) {
		switch {
		case c == nil || c.op.machine != tx.view.machine:
			panic(fmt.Sprintf("machine: OnError runs on the sender's key, so it takes a command of machine %q", tx.view.machine.Name()))
		case reflect.TypeFor[A]() != argument:
			panic(fmt.Sprintf("machine: OnError was given %q, which takes %v, and the message's argument is %v", c.op.name, reflect.TypeFor[A](), argument))
		}
		m.OnError = c.op.name
	}}
}

// Cause returns the error of the message whose failure the handler is running for, as [OnError] has asked. errors.Is
// matches it as it would for that command's caller. Cause returns nil in any other run.
func (tx *Tx) Cause() error {
	if cause := tx.view.open().Cause(); cause != nil {
		return cause
	}
	return nil
}
