package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// tallyState is the tally machine as an FSM.
type tallyState struct {
	*tallyBuild
	counts map[string]int
}

// tallyBuild is what all instances share.
type tallyBuild struct {
	oracle           *oracle
	images, restores int
	// reported outlasts a recovery, after which the oracle would take a journal's commands for new ones.
	reported map[callID]execution
	// unreadable makes Restore fail.
	unreadable bool
}

type tallyCommand struct {
	Op string
	ID callID
}

func (t *tallyState) Apply(e machine.Entry, c tallyCommand) (int, error) {
	ran := execution{key: e.Key, before: t.counts[e.Key], revision: e.Revision}
	switch {
	case c.Op == opAdd:
		ran.after = ran.before + 1
	case c.Op == opSpoil && c.ID%2 == 0:
		t.counts[e.Key] = -1
		panic("spoilt")
	case c.Op == opSpoil:
		return 0, errors.New("spoilt")
	}
	if t.reported[c.ID] != ran {
		t.oracle.executed(c.ID, ran)
		t.reported[c.ID] = t.oracle.executions[c.ID]
	}
	t.counts[e.Key] = ran.after
	return ran.result(), nil
}

func (t *tallyState) Query(key string, _ struct{}) (int, error) { return t.counts[key], nil }

// Snapshot pads each image differently, and some enough to go to a file.
func (t *tallyState) Snapshot(w io.Writer) error {
	t.images++
	_, err := io.WriteString(w, strings.Repeat(" ", t.images%4*700))
	return errors.Join(err, json.NewEncoder(w).Encode(t.counts))
}

func (t *tallyState) Restore(r io.Reader) error {
	if t.restores++; t.unreadable {
		return errors.New("unknown format")
	}
	return json.NewDecoder(r).Decode(&t.counts)
}

// machines offers the FSM's two operations under the tally machine's names.
func (b *tallyBuild) machines() definition.Machines {
	b.reported = map[callID]execution{}
	m := (*definition.Machine)(machine.NewFSM(machineName, func() *tallyState { return &tallyState{b, map[string]int{}} }).Machine)
	apply, count := m.Operation([]byte("apply")), *m.Operation([]byte("query"))
	count.Name = opCount
	m.Add(&count)
	for _, name := range []string{opAdd, opReset, opSpoil} {
		m.Add(&definition.Operation{Name: name, Run: func(store definition.Store, id []byte) wire.Result {
			return apply.Run(store, fmt.Appendf(nil, `{"Op": %q, "ID": %s}`, name, id))
		}})
	}
	return definition.Machines{machineName: m}
}

// machinesFor returns the story's kind of tally machine, reporting to another oracle.
func (s *story) machinesFor(o *oracle) definition.Machines {
	if s.machines[machineName].FSM() {
		return (&tallyBuild{oracle: o}).machines()
	}
	return newMachines(o)
}

// tellOfFSM is tell with the tally machine as an FSM, which writes images as often as it can.
func tellOfFSM(t *testing.T, nodes int, tune func(*host.Tuning), play func(*story, *tallyBuild)) {
	t.Helper()
	tell(t, nodes, func(t *host.Tuning) {
		if t.JournalBytes = 0; tune != nil {
			tune(t)
		}
	}, func(s *story) {
		b := &tallyBuild{oracle: &s.oracle}
		s.machines = b.machines()
		s.restart(s.nodes...)
		s.until("tell the controller of the FSM", func() bool {
			c := s.operator.leader()
			return c != nil && !slices.ContainsFunc(c.ListNodes().GetNodes(), func(n *sharddpb.NodeStatus) bool { return len(n.GetNode().GetFsms()) == 0 })
		})
		play(s, b)
	})
}

// keepCalling is a worker that makes no scans, which an FSM does not answer key by key.
func (s *story) keepCalling(c *client) {
	if s.history.stopping {
		s.history.working--
		return
	}
	next := func(bool) { s.after(s.about(s.think), func() { s.keepCalling(c) }) }
	if key, op := keyName(s.rand.IntN(s.keys)), pick(s.rand, opAdd, opAdd, opAdd, opSpoil, opCount); op == opCount {
		c.query(key, sharddpb.Read_READ_LINEARIZABLE, s.patience, next)
	} else {
		c.command(op, key, s.patience, next)
	}
}

func (s *story) startCallers() {
	for range 3 {
		for _, c := range s.clients {
			s.history.working++
			s.keepCalling(c)
		}
	}
}

func (s *story) untilImages(b *tallyBuild, more int) {
	goal := b.images + more
	s.until("write images", func() bool { return b.images >= goal })
}

func TestFSMRunsEachCommandOnceThroughPanicsCrashesAndMoves(t *testing.T) {
	tellOfFSM(t, 4, shortLogs, func(s *story, b *tallyBuild) {
		n1, n2, n3 := s.three()
		left, _ := s.twoShards()
		s.startCallers()
		s.untilImages(b, 12)

		n3.kill()
		s.untilImages(b, 8)
		s.passTimeouts(2)
		n3.start()
		s.until("catch up by a snapshot", func() bool { return s.reached[event.SnapshotInstalled] > 0 })

		moving := s.move(left, s.nodes[1:]...)
		s.untilImages(b, 2)
		s.restart(n1, n2)
		s.succeeds(moving)
		for range 3 {
			s.untilImages(b, 4)
			s.restart(s.nodes...)
		}
		s.untilImages(b, 4)
		s.expect(b.restores > 0, "no image was ever read")
	})
}

// An image that waits for its checkpoint must not outlive the state that it is of.
func TestFSMImageIsDroppedWithItsReplica(t *testing.T) {
	tellOfFSM(t, 4, shortLogs, func(s *story, b *tallyBuild) {
		n3 := s.nodes[2]
		group := s.space()[0]
		n3.delays = func(j job.Job) bool {
			save, ok := j.(*job.Save)
			return ok && slices.ContainsFunc(save.Changes, func(c *job.Change) bool { return c.Group == group })
		}
		s.startCallers()
		s.until("stage an image", func() bool { return s.staging(n3) })
		s.untilImages(b, 9) // the first may be with the checkpoint that is held up
		s.history.stopping = true
		removed := s.reached[event.RemovingReplica]
		moving := s.move(group, s.nodes[0], s.nodes[1], s.nodes[3])
		s.until("begin the removal", func() bool { return s.reached[event.RemovingReplica] > removed })
		n3.delays = nil
		s.succeeds(moving)
		s.until("delete the replica", func() bool { return !s.holds(n3, group) })
		left, err := n3.life.disk.State.Size(s.onDisk(s.nodes[0], group).state.Space.ID, base.Span{})
		s.expect(left == 0 && err == nil, "the removal left %d bytes behind: %v", left, err)
	})
}

func TestFSMThatCannotRestoreParksAndLosesNothing(t *testing.T) {
	tellOfFSM(t, 3, shortLogs, func(s *story, b *tallyBuild) {
		n3 := s.nodes[2]
		group := s.space()[0]
		s.add(low)
		s.add(low)
		s.passTimeouts(1)
		b.unreadable, n3.outdated = true, true
		s.restart(n3)
		s.passTimeouts(1)
		why := s.receipt(s.submitRead(n3, group, low)).GetRefusal().GetMessage()
		s.expect(strings.Contains(why, `failed in Restore: "unknown format"`), "a read is refused with %q", why)
		s.awaitProblem("parked on n3")
		s.expect(s.add(low) == 3, "the others did not go on")
		b.unreadable, n3.outdated = false, false
		s.restart(n3)
		s.until("catch up", func() bool { return s.onDisk(n3, group).state.Revision == s.onDisk(s.nodes[0], group).state.Revision })
		s.lead(group, n3)
		s.expect(s.add(low) == 4, "the mended replica has another count")
	})
}

func TestFSMIsRecoveredFromItsImageJournalAndLog(t *testing.T) {
	tellOfFSM(t, 3, nil, func(s *story, b *tallyBuild) {
		n1, n2, n3 := s.three()
		s.space()
		for range 5 {
			s.add(high)
		}
		s.passTimeouts(3)
		n3.delays = storesNothing
		s.add(high)
		s.add(low)
		s.pass(s.tuning.Tick)
		s.expectFates(s.destroy(n1, n2).recover(), atRisk)
	})
}

func TestBalancerLeavesAnFSMsShardsAsTheyAre(t *testing.T) {
	eager := func(t *host.Tuning) {
		shortLogs(t)
		t.Balancing = host.QuickBalancing()
		t.Balancing.SplitBytes, t.Balancing.MergeBytes, t.Balancing.SplitRate = 8, 4, 1
	}
	tellOfFSM(t, 3, eager, func(s *story, _ *tallyBuild) {
		s.createSpace(3, middle)
		s.startCallers()
		s.passTimeouts(5)
		kinds := map[string]bool{}
		for _, op := range operations(s.operator.leader()) {
			kinds[strings.Fields(op.GetPlan())[0]] = true
		}
		s.expect(!kinds["split"] && !kinds["merge"] && len(s.shards()) == 2, "the controller has tried to %v", slices.Sorted(maps.Keys(kinds)))
	})
}
