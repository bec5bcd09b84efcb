package pebbledb

import (
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// discreetComparer is Pebble's default one, except that it keeps keys out of Pebble's messages and
// errors, which end up in the log.
func discreetComparer() *pebble.Comparer {
	comparer := *pebble.DefaultComparer
	comparer.FormatKey = func([]byte) fmt.Formatter { return withheldKey{} }
	return &comparer
}

type withheldKey struct{}

func (withheldKey) Format(to fmt.State, _ rune) { _, _ = io.WriteString(to, "[withheld]") }
