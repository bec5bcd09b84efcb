package view

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/bulk"
)

// Import is what has become of an import's lines.
type Import struct {
	// ID is empty if the import ended before its file had been hashed.
	ID string `json:"id"`
	// Loaded counts those that this run loaded or, in a dry run, could load. Skipped counts those that had been before.
	Loaded  uint64 `json:"loaded"`
	Skipped uint64 `json:"skipped"`
	// Existing counts those that were left out because their keys exist, and Failed those whose commands failed.
	Existing uint64 `json:"existing"`
	Failed   uint64 `json:"failed"`
}

// OfImport returns the view of an import.
func OfImport(t bulk.Tally) Import {
	return Import{ID: t.ID, Loaded: t.Loaded, Skipped: t.Skipped, Existing: t.Existing, Failed: t.Failed}
}

// String says the counts in words.
func (v Import) String() string {
	noun := "lines"
	if v.Loaded == 1 {
		noun = "line"
	}
	parts := []string{fmt.Sprintf("%d %s loaded", v.Loaded, noun)}
	add := func(count uint64, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, what))
		}
	}
	add(v.Skipped, "skipped as already done")
	add(v.Existing, "left out because the key exists")
	add(v.Failed, "failed")
	return strings.Join(parts, ", ")
}
