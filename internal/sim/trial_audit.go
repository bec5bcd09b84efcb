package sim

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
)

// No replica runs a keyed machine's handler but the leader, so there are no replicas to compare. Instead every handler
// is run twice over, and held to what it did in an earlier play of the seed.

// handlerRun is what a handler did, and a hash of all that led up to that.
type handlerRun struct {
	circumstances uint64
	effects       apply.Digest
}

// oversee is called before a job is run.
func (t *Trial) oversee(j *job.Run) {
	if j.Group != base.ControllerGroup {
		t.machine = j.Shard.Machine()
		j.Shard.Audit(t.audit)
	}
}

func (t *Trial) audit(a apply.Audit) {
	if !a.Operation.Query {
		t.stirred = t.w.now
	}
	circumstances := fmt.Appendf(nil, "%d %d %q %q %d", t.w.digest.Sum64(), t.w.now, a.Operation.Name, a.Key, xxhash.Sum64(a.Argument))
	run, n := handlerRun{xxhash.Sum64(circumstances), a.Second}, len(t.transcript.runs)
	t.transcript.runs = append(t.transcript.runs, run)
	if a.First != a.Second {
		t.unrepeatable(a, "in two runs on the same state")
	}
	// Two runs at nearly one moment agree on the wall clock's second, which a later play does not.
	switch earlier := t.guest.Earlier; {
	case earlier == nil:
	case n >= len(earlier.runs) || earlier.runs[n].circumstances != run.circumstances:
		t.guest.Earlier = nil // The test made other calls this time, which says nothing of the machine.
	case earlier.runs[n].effects != run.effects:
		t.unrepeatable(a, "when the same seed was played again")
	}
}

func (t *Trial) unrepeatable(a apply.Audit, where string) {
	t.guest.Earlier = nil // Later handlers may meet another state than they did then.
	name, key := a.Operation.Name, string(a.Key)
	culprit := "command " + describeCall(name, key, a.Argument)
	if a.Operation.Query {
		culprit = "query " + describeCall(name, key, a.Argument)
	} else if t.machine.Timer(name) == a.Operation {
		culprit = fmt.Sprintf("timer %q on key %.256q", name, key)
	}
	t.guest.Unrepeatable(t.machine, a.Operation, culprit+" wrote or returned different things "+where)
}
