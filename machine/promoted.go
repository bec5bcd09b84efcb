package machine

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// A struct that embeds a time.Time gets its MarshalJSON, which writes the time and no other field.
// Reflection cannot tell such a promoted method from one that the struct declares. So a sample of
// the struct is encoded, to see whether it comes out just as its embedded field does alone.

// maxSampleDepth ends the walk of a recursive type.
const maxSampleDepth = 4

// selfCoding is one way in which a type can encode itself.
type selfCoding struct {
	// writers and readers are the interfaces that marshal and unmarshal look for.
	writers, readers []reflect.Type
	marshal          func(pointer any) ([]byte, error)
	unmarshal        func(data []byte, pointer any) error
}

func jsonCoding() selfCoding {
	return selfCoding{
		writers: []reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]()},
		readers: []reflect.Type{reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()},
		marshal: json.Marshal,
		unmarshal: func(data []byte, p any) error {
			// The second version of encoding/json reads a time.Time itself, and words the error otherwise.
			if u, ok := p.(json.Unmarshaler); ok {
				return u.UnmarshalJSON(data)
			}
			return json.Unmarshal(data, p)
		},
	}
}

// keyCoding is that of a map's keys.
func keyCoding() selfCoding {
	return selfCoding{
		writers:   []reflect.Type{reflect.TypeFor[encoding.TextMarshaler]()},
		readers:   []reflect.Type{reflect.TypeFor[encoding.TextUnmarshaler]()},
		marshal:   func(p any) ([]byte, error) { return p.(encoding.TextMarshaler).MarshalText() },
		unmarshal: func(data []byte, p any) error { return p.(encoding.TextUnmarshaler).UnmarshalText(data) },
	}
}

func packedCoding() selfCoding {
	packer := []reflect.Type{reflect.TypeFor[Packer]()}
	return selfCoding{
		writers: packer, readers: packer,
		marshal:   func(p any) ([]byte, error) { return p.(Packer).AppendPacked(nil), nil },
		unmarshal: func(data []byte, p any) error { return p.(Packer).Unpack(data) },
	}
}

// checkPromoted reports a field of t that is lost because an embedded one encodes or decodes all of t.
func (c selfCoding) checkPromoted(t reflect.Type) error {
	for range maxSampleDepth {
		embedded, found := c.promoter(t)
		if !found {
			break
		}
		if others := siblings(t, embedded); len(others) > 0 {
			return fmt.Errorf("%v is encoded or decoded by a method of its embedded %v, so field %s is lost: "+
				"give the embedded field a name, or give the struct both methods of its own", t, embedded.Type, others[0].Name)
		}
		t = pointee(embedded.Type)
	}
	return nil
}

// promoter returns the embedded field whose method stands in for one of t's own.
func (c selfCoding) promoter(t reflect.Type) (reflect.StructField, bool) {
	if t.Kind() != reflect.Struct {
		return reflect.StructField{}, false
	}
	for f := range t.Fields() {
		both := func(interfaces []reflect.Type) bool {
			return slices.ContainsFunc(interfaces, reflect.PointerTo(t).Implements) &&
				slices.ContainsFunc(interfaces, reflect.PointerTo(pointee(f.Type)).Implements)
		}
		if !f.Anonymous || !both(c.writers) && !both(c.readers) {
			continue
		}
		// The embedded type may refuse to encode its zero value, or the made-up one.
		for _, depth := range []int{0, maxSampleDepth} {
			s := newSample(t, f, depth)
			if both(c.writers) && c.writesOnlyEmbedded(s) || both(c.readers) && c.readsOnlyEmbedded(s) {
				return f, true
			}
		}
	}
	return reflect.StructField{}, false
}

func (c selfCoding) writesOnlyEmbedded(s sample) bool {
	whole, errWhole := c.write(s.whole)
	part, errPart := c.write(s.embedded)
	return errWhole == nil && errPart == nil && bytes.Equal(whole, part)
}

func (c selfCoding) readsOnlyEmbedded(s sample) bool {
	whole, errWhole := c.write(s.whole)
	part, errPart := c.write(s.embedded)
	if errWhole != nil || errPart != nil {
		return false
	}
	if _, err := c.read(part, s.embedded.Type()); err != nil {
		return false
	}
	back, errWhole := c.read(whole, s.whole.Type())
	_, errPart = c.read(whole, s.embedded.Type())
	if errWhole != nil || errPart != nil {
		return errWhole != nil && errPart != nil && errWhole.Error() == errPart.Error()
	}
	return s.hasSiblings(s.whole) && !s.hasSiblings(back)
}

// write and read allow for methods that panic at a value that no program would have made.
func (c selfCoding) write(pointer reflect.Value) (_ []byte, err error) {
	defer panicAsError(&err)
	return c.marshal(pointer.Interface())
}

func (c selfCoding) read(data []byte, pointer reflect.Type) (value reflect.Value, err error) {
	defer panicAsError(&err)
	value = reflect.New(pointer.Elem())
	return value, c.unmarshal(bytes.Clone(data), value.Interface())
}

func panicAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panicked: %v", cause)
	}
}

// sample is a struct with something in each field beside an embedded one.
type sample struct {
	// whole points to the struct, and embedded into it.
	whole, embedded reflect.Value
	siblings        []reflect.StructField
}

// newSample fills the embedded field to the given depth, so zero leaves it empty.
func newSample(t reflect.Type, embedded reflect.StructField, depth int) sample {
	s := sample{whole: reflect.New(t), siblings: siblings(t, embedded)}
	// NewAt reaches unexported fields too.
	field := func(f reflect.StructField) reflect.Value {
		return reflect.NewAt(f.Type, s.whole.Elem().FieldByIndex(f.Index).Addr().UnsafePointer()).Elem()
	}
	for _, f := range s.siblings {
		fill(field(f), maxSampleDepth)
	}
	s.embedded = field(embedded).Addr()
	if embedded.Type.Kind() == reflect.Pointer {
		s.embedded = reflect.New(embedded.Type.Elem())
		field(embedded).Set(s.embedded)
	}
	fill(s.embedded.Elem(), depth)
	return s
}

// hasSiblings reports whether the struct at pointer has anything beside its embedded field.
func (s sample) hasSiblings(pointer reflect.Value) bool {
	return slices.ContainsFunc(s.siblings, func(f reflect.StructField) bool {
		return !pointer.Elem().FieldByIndex(f.Index).IsZero()
	})
}

// siblings returns t's other fields that hold something to keep.
func siblings(t reflect.Type, embedded reflect.StructField) (others []reflect.StructField) {
	for f := range t.Fields() {
		if f.Name != embedded.Name && f.Name != "_" && f.Tag.Get("json") != "-" && f.Type.Size() > 0 {
			others = append(others, f)
		}
	}
	return others
}

// fill sets v to something other than zero, where it can. It leaves a struct's unexported fields
// alone, since they may be a lock's.
func fill(v reflect.Value, depth int) {
	if depth == 0 || !v.CanSet() {
		return
	}
	made := func(t reflect.Type) reflect.Value {
		inner := reflect.New(t).Elem()
		fill(inner, depth-1)
		return inner
	}
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0).UTC()))
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(t))
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case t.Kind() == reflect.String:
		v.SetString("1")
	case t.Kind() == reflect.Pointer:
		v.Set(made(t.Elem()).Addr())
	case t.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, made(t.Elem())))
	case t.Kind() == reflect.Array && t.Len() > 0:
		fill(v.Index(0), depth-1)
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(made(t.Key()), made(t.Elem()))
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			fill(v.Field(i), depth-1)
		}
	}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
