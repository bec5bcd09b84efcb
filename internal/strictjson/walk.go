package strictjson

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/duration"
)

// walk goes through a text that has passed Check, beside the shape of its type.
//
// Whether a value fits its type is for encoding/json to say. So a walk refuses only what that would
// misread, unless it is diagnosing: then encoding/json has refused the text, and the walk finds out where.
type walk struct {
	text       []byte
	decoder    *jsontext.Decoder
	diagnosing bool
	// rewritten stands for the first copied bytes of text, once a duration has been respelled.
	rewritten []byte
	copied    int
}

func newWalk(text []byte) *walk {
	return &walk{text: text, decoder: jsontext.NewDecoder(bytes.NewBuffer(text))}
}

// respelled returns the text with each duration as time.Duration prints it.
func (w *walk) respelled() []byte {
	if w.copied == 0 {
		return w.text
	}
	return append(w.rewritten, w.text[w.copied:]...)
}

// token reads the next token. That cannot fail in a text that has passed Check.
func (w *walk) token() jsontext.Token {
	token, _ := w.decoder.ReadToken()
	return token
}

// raw reads the next value whole, which cannot fail either.
func (w *walk) raw() jsontext.Value {
	value, _ := w.decoder.ReadValue()
	return value
}

// more reports whether the open array or object goes on. If not, it reads the closing bracket.
func (w *walk) more() bool {
	if next := w.decoder.PeekKind(); next != ']' && next != '}' && next != 0 {
		return true
	}
	w.token()
	return false
}

// last names the value that was read last.
func (w *walk) last() string { return subject(w.decoder.StackPointer()) }

func (w *walk) value(s *shape) error {
	switch next := w.decoder.PeekKind(); {
	case next == 'n':
		return w.null(s)
	case s.kind == pointer:
		return w.value(s.element)
	case next == '[' && (s.kind == slice || s.kind == array):
		return w.elements(s)
	case next == '{' && s.kind == object:
		return w.members(s)
	case next == '{' && s.kind == dictionary:
		return w.entries(s)
	case s.kind == timeSpan:
		return w.timeSpan(s)
	default:
		return w.leaf(s, w.raw())
	}
}

func (w *walk) null(s *shape) error {
	w.token()
	switch {
	case s.hasNull():
		return nil
	case s.kind == custom && s.t != reflect.TypeFor[time.Time]():
		return fmt.Errorf("%s cannot be null", w.last())
	default:
		return fmt.Errorf("%s cannot be null: give %v", w.last(), s)
	}
}

func (w *walk) elements(s *shape) error {
	w.token()
	count := 0
	for ; w.more(); count++ {
		if err := w.value(s.element); err != nil {
			return err
		}
	}
	if s.kind == array && count != s.t.Len() {
		return fmt.Errorf("%s must be %v, not %d", w.last(), s, count)
	}
	return nil
}

func (w *walk) members(s *shape) error {
	w.token()
	// spelled holds the name under which each member has been given.
	spelled := make([]string, len(s.members))
	for w.more() {
		name := w.token().String()
		i := s.find(name)
		switch {
		case i < 0 && w.diagnosing:
			return fmt.Errorf("unknown field %s: give %v", w.last(), s)
		case i < 0:
			w.raw()
			continue
		case spelled[i] != "":
			return givenTwice(w.last(), spelled[i])
		}
		spelled[i] = name
		if err := w.value(s.members[i].shape); err != nil {
			return err
		}
	}
	return nil
}

func givenTwice(second, first string) error {
	return fmt.Errorf("%s is given twice, the first time as %.200q: give it once", second, first)
}

// entries walks a map. Two spellings can be one key unless the keys are strings, as "1" and "01" are.
func (w *walk) entries(s *shape) error {
	w.token()
	keyType := s.t.Key()
	verbatim := keyType.Kind() == reflect.String && !readsText(keyType)
	spelled := map[any]string{}
	for w.more() {
		name := w.token()
		if !verbatim {
			if err := w.key(keyType, name.String(), spelled); err != nil {
				return err
			}
		}
		if err := w.value(s.element); err != nil {
			return err
		}
	}
	return nil
}

// key notes how a map's key is spelled, unless another spelling has come before.
func (w *walk) key(t reflect.Type, name string, spelled map[any]string) error {
	key, err := parseKey(t, name)
	switch {
	case err != nil && w.diagnosing:
		return fmt.Errorf("the name %s is not valid: %w", w.last(), err)
	case err != nil:
		return nil
	}
	if first, ok := spelled[key]; ok {
		return givenTwice(w.last(), first)
	}
	spelled[key] = name
	return nil
}

func parseKey(t reflect.Type, name string) (key any, err error) {
	value := reflect.New(t)
	if text, ok := reflect.TypeAssert[encoding.TextUnmarshaler](value); ok {
		err = text.UnmarshalText([]byte(name))
		return value.Elem().Interface(), err
	}
	switch {
	case value.Elem().CanInt():
		key, err = strconv.ParseInt(name, 10, t.Bits())
	case value.Elem().CanUint():
		key, err = strconv.ParseUint(name, 10, t.Bits())
	default:
		key = name
	}
	if err != nil {
		return nil, fmt.Errorf("give %s", describeScalar(t))
	}
	return key, nil
}

func (w *walk) timeSpan(s *shape) error {
	raw := w.raw()
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return w.mismatch(s, raw)
	}
	length, err := duration.Parse(text)
	if err != nil {
		return fmt.Errorf("%s is %.64q: %w", w.last(), text, err)
	}
	if _, err := time.ParseDuration(text); err != nil {
		end := int(w.decoder.InputOffset())
		w.rewritten = strconv.AppendQuote(append(w.rewritten, w.text[w.copied:end-len(raw)]...), length.String())
		w.copied = end
	}
	return nil
}

// leaf looks at a value whose parts, if it has any, the shape does not describe.
func (w *walk) leaf(s *shape, raw jsontext.Value) error {
	switch {
	case s.kind == quoted && string(raw) == `"null"`:
		return w.mismatch(s, raw)
	case w.diagnosing:
		return w.diagnose(s, raw)
	case s.kind == custom:
		return w.checkCase(s, raw)
	default:
		return nil
	}
}

func (w *walk) diagnose(s *shape, raw jsontext.Value) error {
	text := []byte(raw)
	if s.kind == quoted {
		var inner string
		if json.Unmarshal(raw, &inner) != nil {
			return w.mismatch(s, raw)
		}
		text = []byte(inner)
	}
	err := json.Unmarshal(text, reflect.New(s.t).Interface())
	wrongType, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	ownWords := s.kind == custom && s.t != reflect.TypeFor[time.Time]() || s.kind == scalar && readsText(s.t) && !isWrongType
	at := w.decoder.StackPointer()
	switch {
	case err == nil:
		return nil
	case !ownWords:
		return w.mismatch(s, raw)
	case isWrongType && wrongType.Type != nil:
		// The type's own method has passed on what encoding/json said about a part of it.
		if wrongType.Field != "" {
			at = at.AppendToken(wrongType.Field)
		}
		return fmt.Errorf("%s must be %v", subject(at), shapes{}.of(wrongType.Type))
	case at == "":
		return err
	default:
		return fmt.Errorf("%s is not valid: %w", subject(at), err)
	}
}

func (w *walk) mismatch(s *shape, raw jsontext.Value) error {
	given := fmt.Sprintf("%.64s", string(raw))
	switch raw.Kind() {
	case '{':
		given = "an object"
	case '[':
		given = "an array"
	case '"':
		given = "the string " + given
	case '0':
		if zero := reflect.Zero(s.t); (zero.CanInt() || zero.CanUint()) && bytes.ContainsAny(raw, ".eE") {
			given += ", which has a point or an exponent"
		}
	}
	return fmt.Errorf("%s must be %v, not %s", w.last(), s, given)
}
