package machine

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/strictjson"
	"github.com/shardd/shardd/internal/wire"
)

// Command is an operation that may change its key. It takes an A and returns an R.
type Command[A, R any] struct {
	op operation[A, R]
}

// NewCommand registers a command. It panics if the name is bad or belongs to another command or
// query, if A or R cannot be encoded, or if [Since] is above the machine's version.
func NewCommand[A, R any](m *Machine, name string, handler func(tx *Tx, arg A) (R, error), traits ...Trait) *Command[A, R] {
	if handler == nil {
		register(m, "command", name).refuse("its handler is nil")
	}
	c := DeclareCommand[A, R](m, name, traits...)
	c.Handle(handler)
	return c
}

// DeclareCommand is [NewCommand] for a command that gets its handler later, from [Command.Handle]. A handler that sends
// its own command, or one that leads back to it, would otherwise be an initialization cycle:
//
//	var Tick = machine.DeclareCommand[int, struct{}](Machine, "tick")
//
//	func init() {
//		Tick.Handle(func(tx *machine.Tx, n int) (struct{}, error) {
//			Tick.Send(tx, "", tx.Key(), n+1, machine.Delay(time.Minute))
//			return struct{}{}, nil
//		})
//	}
//
// A node refuses a machine that has a command with no handler.
func DeclareCommand[A, R any](m *Machine, name string, traits ...Trait) *Command[A, R] {
	c := &Command[A, R]{}
	c.op.register(register(m, "command", name), false, traits, nil)
	m.engine().Declare(name)
	return c
}

// Handle gives a declared command its handler. It panics if the command has one.
func (c *Command[A, R]) Handle(handler func(tx *Tx, arg A) (R, error)) {
	m := c.op.machine
	if r := register(m, "command", c.op.name); handler == nil {
		r.refuse("its handler is nil")
	} else if c.op.handle != nil {
		r.refuse("it has a handler already")
	}
	m.engine().Handled(c.op.name)
	c.op.handle = func(store definition.Store, arg A) (R, error) {
		// A Tx is never reused, so that one kept by its handler cannot reach a later call's key.
		tx := &Tx{view: View{machine: m, store: store}}
		defer tx.view.close()
		return handler(tx, arg)
	}
}

// Query is an operation that only reads its key. It takes an A and returns an R.
type Query[A, R any] struct {
	op operation[A, R]
}

// NewQuery registers a query. It panics if the name is bad or belongs to another command or query,
// if A or R cannot be encoded, or if [Since] is above the machine's version.
func NewQuery[A, R any](m *Machine, name string, handler func(v *View, arg A) (R, error), traits ...Trait) *Query[A, R] {
	r := register(m, "query", name)
	if handler == nil {
		r.refuse("its handler is nil")
	}
	q := &Query[A, R]{}
	q.op.register(r, true, traits, func(store definition.Store, arg A) (R, error) {
		view := &View{machine: m, store: store}
		defer view.close()
		return handler(view, arg)
	})
	return q
}

// operation is what commands and queries share: the passage between Go types and bytes, on the
// server and on the client.
type operation[A, R any] struct {
	machine  *Machine
	name     string
	query    bool
	argument codec[A]
	result   codec[R]
	handle   func(definition.Store, A) (R, error)
}

func (o *operation[A, R]) register(r registration, query bool, traits []Trait, handle func(definition.Store, A) (R, error)) {
	r.checkName()
	*o = operation[A, R]{
		machine:  r.machine,
		name:     r.name,
		query:    query,
		argument: mustCodec[A](r, "its argument"),
		result:   mustCodec[R](r, "its result"),
		handle:   handle,
	}
	since := r.since(traits)
	r.claim("operation")
	r.machine.engine().Add(&definition.Operation{
		Name:             r.name,
		Query:            query,
		Since:            since,
		Run:              o.run,
		Argument:         o.argument.erased(),
		Result:           o.result.erased(),
		JSONArgument:     o.argument.isJSON(),
		AdmitArgument:    o.admitArgument,
		ArgumentFromJSON: o.argumentFromJSON,
		ResultToJSON:     o.resultToJSON,
	})
}

func (o *operation[A, R]) run(store definition.Store, argument []byte) wire.Result {
	arg, err := o.decodeArgument(store, argument)
	if err != nil {
		return wire.Result{Status: wire.Invalid, Value: []byte(o.badArgument(err).Error())}
	}
	result, err := o.handle(store, arg)
	if err != nil {
		return o.machine.failed(err)
	}
	data, err := o.result.encode(result)
	if err != nil {
		return wire.Result{Status: wire.Invalid, Value: fmt.Appendf(nil, "the result of %q cannot be encoded: %v", o.name, err)}
	}
	return wire.Result{Status: wire.OK, Value: data}
}

// decodeArgument refuses an argument that has more than this build knows, since the handler would ignore that. Where
// every replica runs the handler, it takes and refuses just what earlier releases do.
func (o *operation[A, R]) decodeArgument(store definition.Store, data []byte) (A, error) {
	if !store.RunsOnce() {
		return o.argument.decode(data, strict)
	}
	if arg, ok := o.argument.tryExact(data); ok {
		return arg, nil
	}
	arg, err := o.argument.decode(data, strict)
	if err == nil && o.argument.checkKnown != nil {
		err = o.argument.checkKnown(arg)
	}
	return arg, err
}

// badArgument is the result of a logged call, so its words must not change.
func (o *operation[A, R]) badArgument(err error) error {
	var arg A
	return fmt.Errorf("the argument of %q does not decode as %T: %w", o.name, arg, err)
}

// refuseArgument is for a caller that may know nothing of Go.
func (o *operation[A, R]) refuseArgument(err error) error {
	return fmt.Errorf("the argument of %q does not decode: %w", o.name, err)
}

func (o *operation[A, R]) admitArgument(data []byte) (_ []byte, err error) {
	if !o.argument.isJSON() {
		return data, nil
	}
	defer o.catch(&err)
	data, err = o.argument.admit(data)
	if err != nil {
		return nil, o.refuseArgument(err)
	}
	return data, nil
}

func (o *operation[A, R]) argumentFromJSON(text []byte) (_ []byte, err error) {
	defer o.catch(&err)
	text = strictjson.TrimMark(text)
	omitted := len(bytes.TrimSpace(text)) == 0
	if omitted {
		text = []byte("{}")
	}
	arg, err := o.argument.fromJSON(text)
	switch {
	case err == nil && omitted && !o.query && o.argument.fillsIn(arg):
		return nil, fmt.Errorf("%q needs an argument: give %s, as JSON, or {} if all its fields are to be zero", o.name, o.argument.jsonForm)
	case err == nil:
		return o.argument.encode(arg)
	case omitted:
		return nil, fmt.Errorf("%q needs an argument: give %s, as JSON", o.name, o.argument.jsonForm)
	default:
		return nil, o.refuseArgument(err)
	}
}

func (o *operation[A, R]) resultToJSON(data []byte) (_ []byte, err error) {
	defer o.catch(&err)
	result, err := o.decodeResult(data)
	if err != nil {
		return nil, err
	}
	return o.result.toJSON(result)
}

// catch turns a panic in a type's own encoding methods into an error. The JSON conversions run
// outside the engine, on what any caller sends, and must not bring a node down.
func (o *operation[A, R]) catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("converting JSON for %q panicked: %v", o.name, cause)
	}
}

func (o *operation[A, R]) decodeResult(data []byte) (R, error) {
	if o.result.isJSON() {
		if result, ok := o.result.tryExact(data); ok {
			return result, nil
		}
	}
	result, err := o.result.decode(data, lenient)
	if err != nil {
		err = fmt.Errorf("the result of %q does not decode as %T (do the builds of machine %q differ?): %w",
			o.name, result, o.machine.Name(), err)
	}
	return result, err
}
