package machinetest

import (
	"cmp"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// replyLife is how long the shard keeps replies. No call here is ever retried.
	replyLife = time.Minute
	// checkpointBytes bounds the write-back layer, all of which each page of a scan looks through.
	checkpointBytes = 32 << 10

	misfire = "machinetest: timer %q of key %q failed: %v"
)

// shard is the engine's applied state over a disk in memory, with no Raft: each command is an entry
// that has committed already.
type shard struct {
	*apply.Shard
	t       testing.TB
	machine *definition.Machine
	disk    *disk.Disk
	now     base.Time
	seq     base.Seq
	// changed is the keys that were written while a call waited for them.
	changed []string
}

func openShard(t testing.TB, m *definition.Machine, hashed bool) (*shard, error) {
	d, err := disk.Open(disk.Options{FS: vfs.NewMem(), Dir: "machinetest", Name: "machinetest", NewID: 1, Small: true})
	if err != nil {
		return nil, err
	}
	now := base.TimeOf(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	space := base.Space{ID: base.ControllerSpace + 1, Name: "machinetest", Machine: m.Name(), FSM: m.FSM(), Hashed: hashed}
	meta := apply.FirstMeta(base.Descriptor{Group: base.ControllerGroup + 1, Epoch: 1, Space: space}, now)
	meta.Revision, meta.Version, meta.Format = 0, m.Version(), base.NewestClusterVersion
	s := &shard{Shard: apply.New(meta, m), t: t, machine: m, disk: d, now: now}
	s.Supervise(newPanicLog(t))
	return s, nil
}

func (s *shard) operation(name string) (*definition.Operation, error) {
	if op := s.machine.Operation([]byte(name)); op != nil {
		return op, nil
	}
	return nil, fmt.Errorf("machine %q has no command or query %q; %s", s.machine.Name(), name, s.machine.Offers())
}

// vet addresses request to the shard, and refuses what a client or a node would.
func (s *shard) vet(request *route.Request) error {
	space := s.Meta().Space
	request.Space = space.Name
	if err := request.Check(); err != nil {
		return err
	}
	if err := request.Fits(space); err != nil || request.Operation == "" {
		return err
	}
	op, err := s.operation(request.Operation)
	if err == nil && op.Query != (request.Kind != route.Command) {
		return fmt.Errorf("%q was called as the wrong kind of operation; %s", op.Name, s.machine.Offers())
	}
	return cmp.Or(err, refuseLater(s.machine, request.Operation))
}

// run runs a command or a query once. If that waits, its key's next change will be in s.changed.
func (s *shard) run(request *route.Request) (wire.Result, error) {
	s.seq++
	section := wire.AppendIdempotentCall(wire.BeginSection(nil, base.ClientID{1}, s.seq),
		s.seq, s.now, request.Operation, request.Key, request.Argument, request.IdempotencyKey)
	answer, err := s.answer(request.Kind, section)
	if err != nil {
		return wire.Result{}, err
	}
	result, _, err := wire.NextResult(answer.Results)
	if err == nil && result.Status == wire.Waiting {
		seen, _ := result.Waited()
		_, err = s.Watch(s.disk.State, []byte(request.Key), seen, nil)
	}
	return result, err
}

func (s *shard) answer(kind route.Kind, section []byte) (apply.Answer, error) {
	if kind == route.Query {
		return s.Query(s.disk.State, section, s.now)
	}
	answers, err := s.commit(section)
	if err != nil {
		return apply.Answer{}, err
	}
	return answers[0], nil
}

// fireTimers commits empty entries, as a leader does, until no timer is due.
func (s *shard) fireTimers() {
	for more := true; more; more = s.Meta().TimersOverdue() {
		if _, err := s.commit(); err != nil {
			s.t.Errorf("machinetest: %v", err)
			return
		}
	}
}

func (s *shard) commit(sections ...[]byte) ([]apply.Answer, error) {
	id := s.Meta().Applied
	id.Index++
	head := wire.Head{Format: s.Meta().Format, Stamp: s.now, Horizon: s.now.Add(-replyLife)}
	commands := wire.Commands{Head: head, Sections: sections}
	var evaluated apply.Evaluated
	var data []byte
	if s.Meta().RunsOnce() {
		var err error
		evaluated, err = s.Evaluate(s.disk.State, &apply.Work{Entry: id, Commands: commands, MaxBytes: math.MaxInt})
		if err != nil {
			return nil, err
		}
		data = evaluated.Delta
	} else {
		data = commands.Encode()
	}
	outcome, err := s.Apply(s.disk.State, []raft.Entry{{EntryID: id, Kind: raft.EntryCommands, Data: data}}, id.Index)
	if err != nil {
		return nil, err
	}
	if outcome.Parked != "" {
		return nil, fmt.Errorf("the shard cannot apply %s", outcome.Parked)
	}
	if m := evaluated.Misfired; m != nil {
		s.t.Logf(misfire, m.Timer, m.Key, m.Why)
	}
	changes, err := s.TakeChanges(s.disk.State)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		s.changed = append(s.changed, change.Key)
		s.Unwatch(change.Key)
	}
	return append(evaluated.Answers, outcome.Answers[0].Sections...), s.checkpoint()
}

func (s *shard) checkpoint() error {
	image, err := s.Compact(s.disk.State, apply.JournalLimit{}, s.disk.NewCompaction)
	if err != nil {
		s.t.Errorf("machinetest: %v", err)
	}
	if image == nil && s.DirtyBytes() < checkpointBytes {
		return nil
	}
	batch := s.disk.State.NewBatch()
	s.Checkpoint().WriteTo(batch)
	defer s.Saved()
	if err := batch.Commit(); err != nil || image == nil {
		return err
	}
	s.Evict() // so that every Snapshot of an FSM is put to its Restore
	return image.Install()
}

func (s *shard) takeChanged() (changed []string) {
	changed, s.changed = s.changed, nil
	return changed
}

// page moves request's scan on by one key.
func (s *shard) page(request *route.Request) error {
	space := s.Meta().Space
	page, err := s.Scan(s.disk.State, request.AskPage(space, 1), s.now)
	if err != nil {
		return err
	}
	return request.TakePage(space, page)
}
