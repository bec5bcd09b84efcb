package apply

import (
	"strings"

	"github.com/shardd/shardd/internal/wire"
)

// maxErrorBytes bounds the text of an error or a panic, which is recorded like any result.
const maxErrorBytes = 4 << 10

// worded reports whether a result holds the text of an error, which different builds may word differently.
func worded(result wire.Result) bool {
	return result.Status == wire.Failed || result.Status == wire.Panicked || result.Status == wire.Invalid
}

// weight returns the size that a result counts as in the budgets that decide which commands run. Every error counts
// as the largest, so that replicas agree however their builds word it.
func weight(result wire.Result) int {
	if worded(result) {
		return maxErrorBytes
	}
	return len(result.Value)
}

// abridged cuts the text of an error to the limit.
func abridged(result wire.Result) wire.Result {
	if len(result.Value) <= maxErrorBytes || !worded(result) {
		return result
	}
	cut := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "") }
	if result.Status == wire.Failed {
		name, text := result.Failure()
		return wire.Failure(name, cut(text))
	}
	return wire.Result{Status: result.Status, Value: []byte(cut(string(result.Value)))}
}
