package watch

import (
	"slices"
	"testing"
)

func filled(watches ...Watch[string]) *Table[string] {
	table := new(Table[string])
	for _, w := range watches {
		table.Add(&w)
	}
	return table
}

func wantCallers(t *testing.T, ended []*Watch[string], want ...string) {
	t.Helper()
	var got []string
	for _, w := range ended {
		got = append(got, w.Caller)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the watches of %q ended, want %q", got, want)
	}
}

func TestChangeEndsOnlyThatKeysWatchesAndOnlyOnce(t *testing.T) {
	table := filled(Watch[string]{ID{"a", 2}, 30, "second"}, Watch[string]{ID{"a", 1}, 20, "first"}, Watch[string]{ID{"ab", 1}, 10, "other"})
	wantCallers(t, table.Changed("a"), "first", "second")
	wantCallers(t, table.Changed("a"))
	wantCallers(t, table.Clear(), "other")
	wantCallers(t, table.Changed("ab"))
}

func TestWatchesExpireInOrderOfTheirEnds(t *testing.T) {
	table := filled(Watch[string]{ID{"a", 1}, 30, "late"}, Watch[string]{ID{"c", 1}, 10, "early"}, Watch[string]{ID{"b", 1}, 20, "middle"})
	wantCallers(t, table.Expire(9))
	wantCallers(t, table.Expire(20), "early", "middle")
	if end := table.NextEnd(); end != 30 {
		t.Errorf("the next end is %d", end)
	}
	wantCallers(t, table.Expire(30), "late")
	if end := table.NextEnd(); end != 0 {
		t.Errorf("an empty table has an end at %d", end)
	}
}

func TestKeyIsReleasedWithItsLastWatch(t *testing.T) {
	table := filled(Watch[string]{ID{"a", 1}, 10, "one"}, Watch[string]{ID{"a", 2}, 10, "two"})
	wantCallers(t, table.Cancel(ID{"a", 3}))
	wantCallers(t, table.Cancel(ID{"a", 1}), "one")
	if keys := table.TakeReleased(); len(keys) != 0 {
		t.Errorf("%q are released while a call still waits", keys)
	}
	wantCallers(t, table.Cancel(ID{"a", 2}), "two")
	if keys := table.TakeReleased(); !slices.Equal(keys, []string{"a"}) {
		t.Errorf("%q are released", keys)
	}
}
