package apply

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// counter is an FSM whose commands return how many there have been.
type counter struct {
	*fsmRig
	count int
}

func (c *counter) Snapshot(w io.Writer) error {
	if c.writer = w; c.inSnapshot != nil {
		return c.inSnapshot(c)
	}
	_, err := fmt.Fprintf(w, "%*d", c.imageBytes, c.count)
	return err
}

func (c *counter) Restore(r io.Reader) error {
	if c.inRestore != nil {
		return c.inRestore()
	}
	_, err := fmt.Fscan(r, &c.count)
	return err
}

type fsmRig struct {
	*rig
	imageBytes int
	inSnapshot func(*counter) error
	inRestore  func() error
	writer     io.Writer
	noRoom     error
}

func newFSMRig(t *testing.T) *fsmRig {
	r := &fsmRig{rig: newRig(t, true)}
	count := func(by int) func(definition.Store, []byte) wire.Result {
		return func(store definition.Store, argument []byte) wire.Result {
			c := store.(definition.Holder).Instance().(*counter)
			if c.count += by; strings.Contains(string(argument), "panic") {
				panic("boom")
			}
			return wire.Result{Value: fmt.Appendf(nil, "<%d>", c.count)}
		}
	}
	r.machine.Add(&definition.Operation{Name: "do", Run: count(1)})
	r.machine.Add(&definition.Operation{Name: "ask", Query: true, Run: count(0)})
	r.machine.MakeFSM(func() definition.Instance { return &counter{fsmRig: r} })
	r.meta.Space.FSM = true
	return r
}

func (r *fsmRig) compact() (*statedb.Compaction, error) {
	return r.Compact(r.db, JournalLimit{}, func(k statedb.Key, asOf base.Revision) *statedb.Compaction {
		return r.db.NewCompaction("image", k, asOf, func() error { return r.noRoom })
	})
}

func (r *fsmRig) image() *statedb.Compaction {
	r.t.Helper()
	c, err := r.compact()
	if c == nil {
		r.t.Fatalf("no image was written: %v", err)
	}
	return c
}

func (r *fsmRig) wantAfresh(count int) {
	r.t.Helper()
	r.Evict()
	r.want(r.ask("k"), wire.OK, fmt.Sprintf("<%d>", count))
}

// wantParked checks that commands and queries both stop, and that neither changes anything.
func (r *fsmRig) wantParked(why string) {
	r.t.Helper()
	before := r.meta
	outcome, err := r.Apply(r.db, []raft.Entry{r.entry(raft.EntryCommands, r.section("do", 0, r.command("k")))}, 1)
	if err != nil || !strings.Contains(outcome.Parked, why) || r.meta.Applied != before.Applied || r.meta.Digest != before.Digest {
		r.t.Fatalf("got %+v, %v, want it parked with %q", outcome, err, why)
	}
	_, err = r.Query(r.db, r.section("ask", 0, command{key: "k"}), 0)
	if asked, err := (Outcome{}).OrParked(err); err != nil || asked.Parked != outcome.Parked {
		r.t.Fatalf("a query got %q, %v", asked.Parked, err)
	}
}

func TestFSMIsTheSameAtEveryStepOfACompaction(t *testing.T) {
	r := newFSMRig(t)
	// A small image takes the place of one that filled files with several chunks, and the other way round.
	for round, size := range []int{1, 300 << 10, 1} {
		r.imageBytes = size
		r.do(fmt.Sprint("key", round))
		r.fsm.imageBytes = 0 // so that one is due
		image := r.image()
		r.do("k")
		checkpoint := r.Checkpoint()
		r.do("k")
		count := 3 * (round + 1)
		r.wantAfresh(count)
		r.write(checkpoint)
		r.wantAfresh(count)
		must(t, image.Install())
		r.wantAfresh(count)
		r.Saved()
		r.restart()
		r.wantAfresh(count)
		if r.fsm.imageBytes != size || r.fsm.journalBytes > 500 {
			t.Fatalf("an image of %d bytes and two rows are stored as %d and %d bytes", size, r.fsm.imageBytes, r.fsm.journalBytes)
		}
	}
	if _, err := r.writer.Write([]byte("late")); err == nil {
		t.Error("a writer worked after its Snapshot")
	}
}

func TestFSMPutsOffTheRestOfAnEntryAfterAPanic(t *testing.T) {
	r := newFSMRig(t)
	commands := []command{r.command("a"), r.command("a", action{Do: "panic"}), r.command("b")}
	r.want(r.send(1, commands...)[2], wire.Again, "")
	again := r.send(1, commands...)
	r.want(again[0], wire.OK, "<1>")
	r.want(again[1], wire.Panicked, "boom")
	r.want(again[2], wire.OK, "<2>")
}

func TestFSMIsCompactedAfterAPanicButNotOnAFullDisk(t *testing.T) {
	r := newFSMRig(t)
	r.do("k")
	r.do("k", action{Do: "panic"})
	must(t, r.image().Discard())

	r.do("k")
	r.noRoom = errors.New("no room")
	if c, err := r.compact(); c != nil || !strings.Contains(fmt.Sprint(err), "no room") {
		t.Fatalf("got %v on a full disk", err)
	}
	r.wantAfresh(2)
}

func TestReplicasCompactAtDifferentLengths(t *testing.T) {
	f := &fsm{imageBytes: 1600, journalBytes: 1750}
	if !(JournalLimit{Replica: 1}).passed(f) || (JournalLimit{Replica: 2}).passed(f) {
		t.Error("replica 1 is due at 1,700 bytes, and replica 2 at 1,800")
	}
}

func TestFSMWhoseSnapshotFailsKeepsItsJournal(t *testing.T) {
	for why, fail := range map[string]func(*counter) error{
		`failed in Snapshot: "no"`:                func(*counter) error { return errors.New("no") },
		`failed in Snapshot: it panicked: "boom"`: func(c *counter) error { c.count = -1; panic("boom") },
	} {
		r := newFSMRig(t)
		r.do("k")
		r.do("k")
		r.inSnapshot = fail
		if c, err := r.compact(); c != nil || !strings.Contains(fmt.Sprint(err), why) {
			t.Fatalf("got %v, want %q", err, why)
		}
		r.want(r.do("k"), wire.OK, "<3>")
		if _, err := r.compact(); err != nil {
			t.Fatalf("it was tried again before the journal had doubled: %v", err)
		}
		r.inSnapshot = nil
		r.do("k")
		r.do("k")
		must(t, r.image().Discard())
	}
}

func TestFSMThatCannotBeMadeAgainParks(t *testing.T) {
	r := newFSMRig(t)
	r.do("k")
	image := r.image()
	r.do("k")
	r.restart()
	must(t, image.Install())

	r.inRestore = func() error { return errors.New("no") }
	r.wantParked(`FSM "m" failed in Restore: "no"`)
	r.inRestore = func() error { panic("boom") }
	r.wantParked(`failed in Restore: it panicked: "boom"`)
	r.inRestore = func() error { return nil }
	r.wantParked("Snapshot and Restore lose something")
	r.inRestore = nil
	r.wantAfresh(2)

	// A build with another version may change results, but must still run what ran.
	r.machine.SetVersion(2)
	r.machine.Add(&definition.Operation{Name: "do", Run: func(definition.Store, []byte) wire.Result { return wire.Result{} }})
	r.wantAfresh(1)
	r.machine.Add(&definition.Operation{Name: "do", Run: func(definition.Store, []byte) wire.Result { panic("boom") }})
	r.Evict()
	r.wantParked(`a second time: "boom"`)
}
