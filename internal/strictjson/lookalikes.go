package strictjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// checkCase refuses names that differ only in letter case, if a type that decodes itself takes them
// for one. A struct inside it would, and a map would not, so the type is asked to write them again.
func (w *walk) checkCase(s *shape, raw jsontext.Value) error {
	given := findLookalikes(raw)
	if given.pairs == 0 {
		return nil
	}
	value := reflect.New(s.t).Interface()
	if json.Unmarshal(raw, value) != nil {
		return nil // The decoding that follows the walk says why.
	}
	if again, err := json.Marshal(value); err == nil && findLookalikes(again).pairs >= given.pairs {
		return nil
	}
	return givenTwice(subject(w.decoder.StackPointer()+given.second), given.first)
}

// lookalikes counts the names in a text that differ only in letter case from another of their object.
type lookalikes struct {
	pairs int
	// first and second are the earliest pair.
	first  string
	second jsontext.Pointer
}

func findLookalikes(text []byte) (found lookalikes) {
	if !bytes.Contains(text, []byte("{")) {
		return found
	}
	w := newWalk(text)
	// open holds the names so far of each object that has not ended, by their folded form.
	var open []map[string]string
	for {
		inside, count := w.decoder.StackIndex(w.decoder.StackDepth())
		switch token := w.token(); {
		case token.Kind() == 0:
			return found
		case token.Kind() == '{':
			open = append(open, map[string]string{})
		case token.Kind() == '}':
			open = open[:len(open)-1]
		case inside == '{' && count%2 == 0:
			name, names := token.String(), open[len(open)-1]
			folded := strings.ToLower(strings.ToUpper(name))
			if first, ok := names[folded]; ok {
				if found.pairs == 0 {
					found.first, found.second = first, w.decoder.StackPointer()
				}
				found.pairs++
			}
			names[folded] = name
		}
	}
}
