package machine

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/strictjson"
)

// outline is where the JSON of a type can hold members that the type does not know, and that a Set keeps. It is
// nil for a type that has no such place: a scalar, a slice, an array, or a type with JSON methods of its own.
type outline struct {
	// values is the outline of a map's values, and nil for a struct.
	values *outline
	// members are a struct's.
	members []outlined
}

type outlined struct {
	strictjson.Field
	outline *outline
}

// outlines holds the outline of each type that has been met, which ends the walk of a recursive one.
type outlines map[reflect.Type]*outline

func (known outlines) of(t reflect.Type) *outline {
	for t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	if o, ok := known[t]; ok {
		return o
	}
	known[t] = nil
	switch {
	case readsItself(t) || writesItself(t):
	case t.Kind() == reflect.Pointer:
		known[t] = known.of(t.Elem())
	case t.Kind() == reflect.Map:
		o := &outline{}
		known[t] = o
		o.values = known.of(t.Elem())
		if o.values == nil {
			known[t] = nil
		}
	case t.Kind() == reflect.Struct:
		o := &outline{}
		known[t] = o
		for _, f := range strictjson.Fields(t) {
			o.members = append(o.members, outlined{f, known.of(f.Type)})
		}
	}
	return known[t]
}

// writesItself reports whether encoding/json leaves the encoding of t to a method.
func writesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return implements[json.Marshaler](pointer) || implements[encoding.TextMarshaler](pointer)
}

// find returns the member that encoding/json would set for name, or nil.
func (o *outline) find(name string) *outlined {
	i := slices.IndexFunc(o.members, func(m outlined) bool { return m.Member == name })
	if i < 0 {
		i = slices.IndexFunc(o.members, func(m outlined) bool { return strings.EqualFold(m.Member, name) })
	}
	if i < 0 {
		return nil
	}
	return &o.members[i]
}

// keep returns fresh, with those members of stored that the type does not know.
func (o *outline) keep(stored, fresh []byte) []byte {
	decoder := newMemberDecoder(stored)
	if kept := o.unknownIn(decoder, stored); kept != nil {
		return kept.addTo(fresh)
	}
	return fresh
}

func newMemberDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// unknown is what one stored object holds that its type does not know.
type unknown struct {
	outline *outline
	// members has the text of each unknown member, with its name.
	members [][]byte
	// inside has what is unknown further in, by the name that this build writes for the member or the map's key.
	inside map[string]*unknown
}

// unknownIn reads the next value of text, and returns nil if nothing in it is unknown or it is not an object.
func (o *outline) unknownIn(decoder *jsontext.Decoder, text []byte) *unknown {
	if o == nil || decoder.PeekKind() != '{' {
		_ = decoder.SkipValue() // The loop that called this ends at the same error.
		return nil
	}
	found := unknown{outline: o}
	whole := eachMember(decoder, text, func(name string, start int) {
		inner := o.values
		if o.values == nil {
			member := o.find(name)
			if member == nil {
				_ = decoder.SkipValue() // So does this one.
				found.members = append(found.members, text[start:decoder.InputOffset()])
				return
			}
			name, inner = member.Member, member.outline
		}
		if within := inner.unknownIn(decoder, text); within != nil {
			if found.inside == nil {
				found.inside = map[string]*unknown{}
			}
			found.inside[name] = within
		}
	})
	if !whole || found.members == nil && found.inside == nil {
		return nil
	}
	return new(found)
}

// eachMember reads an object of text, and reports whether it is well formed. visit is given each member's name and
// the offset at which that starts, and must read the member's value.
func eachMember(decoder *jsontext.Decoder, text []byte, visit func(name string, start int)) bool {
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	for {
		before := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() != '"' {
			return err == nil && token.Kind() == '}'
		}
		depth := decoder.StackDepth()
		visit(token.String(), before+bytes.IndexByte(text[before:], '"'))
		if _, read := decoder.StackIndex(depth); decoder.StackDepth() != depth || read%2 != 0 {
			return false
		}
	}
}

// addTo returns the object in fresh with the unknown members added. If fresh is null, they go with their object.
func (u *unknown) addTo(fresh []byte) []byte {
	var members [][]byte
	written := map[string]bool{}
	decoder := newMemberDecoder(fresh)
	isObject := eachMember(decoder, fresh, func(name string, start int) {
		value, _ := decoder.ReadValue() // It has just been encoded.
		end := int(decoder.InputOffset())
		member := fresh[start:end]
		if within := u.inside[name]; within != nil {
			member = slices.Concat(fresh[start:end-len(value)], within.addTo(fresh[end-len(value):end]))
		}
		members, written[name] = append(members, member), true
	})
	if !isObject {
		return fresh
	}
	for _, m := range u.outline.members {
		if within := u.inside[m.Member]; within != nil && !written[m.Member] && u.outline.exists(m, written) {
			name, _ := jsontext.AppendQuote(nil, m.Member) // A member's name is UTF-8.
			members = append(members, slices.Concat(name, []byte(":"), within.addTo([]byte("{}"))))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(append(members, u.members...), []byte(",")), []byte("}"))
}

// exists reports whether a member that was not written is a struct all the same, which "omitzero" left out because
// all that this build knows of it is zero. written has the names of the members that were.
func (o *outline) exists(m outlined, written map[string]bool) bool {
	beside := func(other outlined) bool { return other.Behind == m.Behind && written[other.Member] }
	return m.Type.Kind() == reflect.Struct && (m.Behind == nil || slices.ContainsFunc(o.members, beside))
}
