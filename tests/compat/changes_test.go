package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// changes returns the part of a set that has a space which keeps its changes, and a cursor.
func (s set) changes() set { return set(s.path("changes")) }

// readChanges returns a line for each change from there on, by key, and the last cursor.
func (s *server) readChanges(from machine.Cursor) (lines []string, _ machine.Cursor) {
	var all []*sharddpb.Change
	for response, err := range s.space("kept").ChangesJSON(s.ctx, &sharddpb.ChangesRequest{From: string(from)}) {
		check(s.t, err)
		all, from = append(all, response.GetChanges()...), machine.Cursor(response.GetCursor())
	}
	slices.SortStableFunc(all, func(a, b *sharddpb.Change) int { return slices.Compare(a.GetKey(), b.GetKey()) })
	for _, c := range all {
		lines = append(lines, fmt.Sprintf("%q %d %d %s %s %s %t", c.GetKey(), c.GetRevision(), c.GetTime(), c.GetOperation(), c.GetSetJson(), c.GetUnsetJson(), c.GetDeleted()))
	}
	return lines, from
}

func (s *server) describeChanges(cursor machine.Cursor) string {
	all, _ := s.readChanges(machine.FromOldest)
	later, _ := s.readChanges(cursor)
	return "From the oldest:\n" + strings.Join(all, "\n") + "\nFrom the cursor:\n" + strings.Join(later, "\n") + "\n"
}

func TestDataDirectoryHasItsChangesAndTakesItsCursor(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		if set == "testdata/1" {
			t.Skip("the first release keeps no changes")
		}
		set = set.changes()
		s := start(t, config(set.copy(t, "data")), soon)
		set.wantText(t, "changes.txt", s.describeChanges(machine.Cursor(set.text(t, "cursor.txt"))))
	})
}
