package group

import (
	"testing"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/job"
)

func panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

func activeLife() *life {
	l := new(life)
	l.adopt(apply.New(apply.Meta{}, nil))
	return l
}

func TestLifePassesThroughItsStages(t *testing.T) {
	var l life
	want := func(stage stage, problem string) {
		t.Helper()
		if l.stage != stage || l.problem != problem {
			t.Fatalf("the life is %+v, want stage %d with problem %q", l, stage, problem)
		}
	}
	l.adopt(apply.New(apply.Meta{}, nil))
	want(active, "")
	l.park("no machine")
	l.adopt(apply.New(apply.Meta{}, nil))
	want(parked, "no machine")
	l.resume()
	want(active, "")

	l.remove(&job.Removal{})
	l.adopt(apply.New(apply.Meta{}, nil))
	l.park("too late")
	l.resume()
	want(removed, "")
}

func TestApplyLockHasOneHolder(t *testing.T) {
	lends := map[string]func(*life){
		"applier":  func(l *life) { l.lendToApplier(&applyRun{job: &job.Run{}}) },
		"writer":   func(l *life) { l.lendToWriter(&structuralChange{}) },
		"snapshot": func(l *life) { l.beginInstall(&install{}) },
	}
	for holder, hold := range lends {
		for _, next := range []string{"applier", "writer"} {
			l := activeLife()
			hold(l)
			if l.idle() || !panics(func() { lends[next](l) }) {
				t.Errorf("the %s could take the lock from the %s", next, holder)
			}
		}
	}
}

func TestOnlyAnActiveReplicaApplies(t *testing.T) {
	stopped := activeLife()
	stopped.park("no machine")
	for _, l := range []*life{{}, stopped} {
		if !panics(func() { l.lendToApplier(&applyRun{job: &job.Run{}}) }) {
			t.Errorf("a replica in stage %d began to apply", l.stage)
		}
	}
}
