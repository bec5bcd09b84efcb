package lineage

import (
	"slices"
	"testing"
)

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

func TestRestartsOfACopyDoNotPushOutAnOverheardStart(t *testing.T) {
	seen, proof := Moment{Node: 2, Boot: 1, Token: 11}, Moment{Node: 2, Boot: 2, Token: 22}
	var ofCopy []Moment
	for boot := range uint64(100) {
		ofCopy = append(ofCopy, Moment{Node: 2, Boot: boot + 2, Token: Token(boot + 1000)})
	}
	for name, heard := range map[string][]Moment{
		"the proof comes first": slices.Concat([]Moment{proof}, ofCopy),
		"the proof comes last":  slices.Concat(ofCopy, []Moment{proof}),
	} {
		m := newMemory([]Moment{seen})
		for _, moment := range heard {
			m.overhear(moment)
		}
		if m.replace(Moment{Node: 2, Boot: 200, Token: 7}, append(ofCopy, seen)) {
			t.Errorf("%s: the copy was taken up", name)
			continue
		}
		m.changed = false
		for _, moment := range heard {
			m.overhear(moment)
		}
		if all := m.all(); m.changed || len(all) > maxMoments || !slices.Contains(all, ofCopy[len(ofCopy)-1]) {
			t.Errorf("%s: hearing it all again changed it: %v; it holds %+v", name, m.changed, all)
		}
	}
}
