package lineage

import "testing"

func TestRecordForgetsItsOldestStartsAndAccusesNoneOfThem(t *testing.T) {
	var r Record
	for boot := range uint64(maxStarts + 2) {
		r = r.begun(Moment{Boot: boot + 1, Token: Token(boot + 1)}).Ended(5)
	}
	if len(r.Starts) != maxStarts {
		t.Errorf("it holds %d starts", len(r.Starts))
	}
	for m, want := range map[Moment]bool{
		{Boot: 2, Token: 2, Commits: 5}:       true,
		{Boot: 3, Token: 3, Commits: 5}:       true,
		{Boot: 3, Token: 3, Commits: 6}:       false,
		{Boot: 3, Token: 1 << 60, Commits: 1}: false,
	} {
		if got := r.passed(m); got != want {
			t.Errorf("%+v was passed: %v", m, got)
		}
	}
}

func TestPeerKeepsAMomentUntilTheNodeHasPassedIt(t *testing.T) {
	seen, heard := Moment{Node: 2, Boot: 1, Token: 11, Commits: 9}, Moment{Node: 2, Boot: 7, Token: 77}
	now := Moment{Node: 2, Boot: 8, Token: 88}
	m := newMemory([]Moment{seen})
	m.overhear(heard)
	short := seen
	short.Commits--
	if m.replace(now, []Moment{heard}) || m.replace(now, []Moment{short, heard}) || !m.unsettled(2) {
		t.Errorf("it gave up what it had seen, and holds %+v", m.all())
	}
	if !m.replace(now, []Moment{seen, heard}) || len(m.all()) != 1 || m.all()[0] != now {
		t.Errorf("it holds %+v", m.all())
	}
}
