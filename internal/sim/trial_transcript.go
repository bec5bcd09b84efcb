package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// Transcript is what a trial's handlers did.
type Transcript struct {
	// entries is for an FSM. It has what each entry did on the first replica that applied it.
	entries map[entryPlace]appliedEntry
	// runs is for a keyed machine, and is in order.
	runs []handlerRun
}

type entryPlace struct {
	group base.GroupID
	index base.Index
}

type appliedEntry struct {
	// order counts the entries, of any shard, that were applied before it.
	order int
	node  base.NodeID
	data  []byte
	step  apply.Step
}

const fsmRule = "Apply may depend only on its arguments and the state, Query must not change the state, " +
	"and Restore must bring back all that it held at Snapshot"

// ran holds what an FSM's handlers did in a job to what they did on other replicas, and in an earlier run.
// The cluster's own comparison would come to the same, but later, and with no argument to show.
func (t *Trial) ran(node base.NodeID, j *job.Run) {
	if j.Group == base.ControllerGroup {
		return
	}
	for _, p := range j.Panics {
		t.guest.Panicked(p.Call.Operation, p.Call.Key, p.Cause, p.Stack)
	}
	if e := j.Evaluation; e != nil && e.Misfired != nil {
		t.guest.Misfired(e.Misfired.Timer, e.Misfired.Key, e.Misfired.Why)
	}
	for _, step := range j.Outcome.Steps {
		i := slices.IndexFunc(j.Entries, func(e raft.Entry) bool { return e.Index == step.Index })
		place, entry := entryPlace{j.Group, step.Index}, appliedEntry{len(t.transcript.entries), node, j.Entries[i].Data, step}
		first, seen := t.transcript.entries[place]
		if !seen {
			t.transcript.entries[place], t.stirred = entry, t.w.now
			t.compareWithEarlier(place, entry)
		} else if first.step.Digest != step.Digest {
			t.failUnlike(first, entry, fmt.Sprintf("on node n%d and then on n%d", first.node, node))
		}
	}
}

// compareWithEarlier catches what replicas agree on only because they run in one process at nearly
// one moment, such as the wall clock's second.
func (t *Trial) compareWithEarlier(place entryPlace, entry appliedEntry) {
	if t.guest.Earlier == nil {
		return
	}
	switch earlier, seen := t.guest.Earlier.entries[place]; {
	case !seen || earlier.order != entry.order || !bytes.Equal(earlier.data, entry.data):
		t.guest.Earlier = nil // the test made other calls this time, which is no fault of the machine
	case earlier.step.Digest != entry.step.Digest:
		t.failUnlike(earlier, entry, "when the same seed was played again")
	}
}

func (t *Trial) failUnlike(a, b appliedEntry, where string) {
	var ours, theirs apply.Trail
	ours.Add(a.step)
	theirs.Add(b.step)
	parting := apply.FirstDifference(&ours, &theirs)
	t.w.fail("machine %q is not deterministic: %s wrote or returned different things %s.\n%s",
		t.machine.Name(), t.culprit(a.data, parting.GetOperation(), string(parting.GetKey())), where, fsmRule)
}

// culprit describes a handler that an entry ran. It gives the argument only if there is no doubt.
func (t *Trial) culprit(entry []byte, operation, key string) string {
	commands, err := wire.DecodeCommands(entry)
	t.w.must(err)
	var arguments [][]byte
	for _, packed := range commands.Sections {
		var call wire.Call
		for section := wire.ReadSection(packed); section.Next(&call); {
			if string(call.Operation) == operation && string(call.Key) == key {
				arguments = append(arguments, call.Argument)
			}
		}
	}
	arguments = slices.CompactFunc(arguments, bytes.Equal)
	if len(arguments) == 1 {
		return "command " + describeCall(operation, key, arguments[0])
	}
	return fmt.Sprintf("command %q on key %.256q", operation, key)
}
