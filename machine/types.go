package machine

import (
	"reflect"
	"strconv"

	"github.com/shardd/shardd/internal/definition"
)

// This is what a node is told of a machine's Go types, so that it can describe them and show stored values as JSON.

func (c *codec[T]) erased() definition.Type {
	return definition.Type{Go: reflect.TypeFor[T](), Encoding: c.encoding}
}

// erased describes a value or, given a key, a table.
func (c *cell[V]) erased(key *definition.RowKey) *definition.Field {
	field := &definition.Field{Name: c.name, Type: c.codec.erased(), RowKey: key}
	field.FromJSON = func(text []byte) ([]byte, error) {
		value, err := c.codec.fromJSON(text)
		if err != nil {
			return nil, err
		}
		return c.codec.encode(value)
	}
	if c.codec.isJSON() {
		// Encoding it anew would add the members that an older build did not store.
		field.FromJSON = c.codec.admit
	}
	field.ToJSON = func(stored []byte) ([]byte, error) {
		value, err := c.codec.decode(stored, lenient)
		if err != nil {
			return nil, err
		}
		return c.codec.toJSON(value)
	}
	return field
}

func erasedKey[K TableKey]() *definition.RowKey {
	key := &definition.RowKey{Go: reflect.TypeFor[K](), ToText: integerKeyToText[K], FromText: integerKeyFromText[K]}
	if key.Go.Kind() == reflect.String {
		same := func(text string) (string, bool) { return text, true }
		key.ToText, key.FromText = same, same
	}
	return key
}

func integerKeyToText[K TableKey](stored string) (string, bool) {
	key, ok := parseKey[K](stored)
	return decimal(key), ok && joinKey("", key) == stored
}

func integerKeyFromText[K TableKey](text string) (string, bool) {
	var key K
	// Text that is no number, or one that K cannot hold, leaves a key that is spelled otherwise.
	if v := reflect.ValueOf(&key).Elem(); v.CanInt() {
		number, _ := strconv.ParseInt(text, 10, 64)
		v.SetInt(number)
	} else {
		number, _ := strconv.ParseUint(text, 10, 64)
		v.SetUint(number)
	}
	return joinKey("", key), decimal(key) == text
}

// decimal spells an integer key, whatever String method its type has.
func decimal[K TableKey](key K) string {
	v := reflect.ValueOf(key)
	if v.CanInt() {
		return strconv.FormatInt(v.Int(), 10)
	}
	return strconv.FormatUint(v.Uint(), 10)
}
