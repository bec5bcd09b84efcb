package machinetest

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/probe"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim"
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
	*engine
	machine *definition.Machine
	seq     base.Seq
	// changed is what has become of the keys that calls have waited for.
	changed []probe.Change
	// ended is the errands that have come back.
	ended []agenda.Ending
}

func (e *engine) addShard(guest sim.GuestSpace, hashed bool) {
	m, place := guest.Machine, len(e.shards)
	space := base.Space{ID: firstSpace + base.SpaceID(place), Name: guest.Name, Machine: m.Name(), FSM: m.FSM(), Hashed: hashed}
	meta := apply.FirstMeta(base.Descriptor{Group: base.ControllerGroup + 1 + base.GroupID(place), Epoch: 1, Space: space}, e.now)
	meta.Revision, meta.Version, meta.Format = 0, m.Version(), base.NewestClusterVersion
	if guest.KeepChanges > 0 {
		meta.Keep(&pb.Keeping{KeepUs: guest.KeepChanges.Microseconds(), Serial: 1, History: lastHistory.Add(1)})
	}
	s := &shard{Shard: apply.New(meta, m), engine: e, machine: m}
	s.Supervise(newPanicLog(e.t))
	s.lead()
	e.shards = append(e.shards, s)
	e.directory.Add(space)
}

// lead tells the shard the time. No key is kept for the calls that have waited, since here they come back at once.
func (s *shard) lead() {
	clock := agenda.Clock{Elapsed: time.Duration(s.now) * time.Microsecond, Now: s.now, Timeout: time.Second}
	s.Lead(apply.Leading{Term: base.InitialTerm, Clock: clock})
}

// errands returns those that are due.
func (s *shard) errands() []agenda.Errand {
	errands, err := s.Errands(s.disk.State, s.ended)
	s.ended = nil
	if err != nil {
		s.t.Errorf("machinetest: %v", err)
	}
	return errands.Due
}

func (s *shard) operation(name string) (*definition.Operation, error) {
	if op := s.machine.Operation([]byte(name)); op != nil {
		return op, nil
	}
	return nil, fmt.Errorf("machine %q has no command or query %q; %s", s.machine.Name(), name, s.machine.Offers())
}

// vet refuses what a client or a node would.
func (s *shard) vet(request *route.Request) error {
	space := s.Meta().Space
	if err := request.Check(); err != nil {
		return err
	}
	if err := request.Fits(space); err != nil || request.Operation == "" {
		return err
	}
	if wire.BuiltIn(request.Operation) && s.machine.FSM() {
		return fmt.Errorf("machine %q is an FSM, which has no keys to lock, and takes no part in transactions", s.machine.Name())
	} else if wire.ForClients(request.Operation) || wire.ForNodes(request.Operation) && request.SpaceID != 0 {
		return nil
	}
	op, err := s.operation(request.Operation)
	if err == nil && op.Query != (request.Kind != route.Command) {
		return fmt.Errorf("%q was called as the wrong kind of operation; %s", op.Name, s.machine.Offers())
	}
	return cmp.Or(err, refuseLater(s.machine, request.Operation))
}

// run runs a command or a query once.
func (s *shard) runOnce(request *route.Request) (wire.Result, error) {
	s.seq++
	section := wire.AppendIdempotentCall(wire.BeginSection(nil, base.ClientID{1}, s.seq),
		s.seq, s.now, request.Operation, request.Key, request.Argument, request.IdempotencyKey)
	answer, err := s.answer(request.Kind, section)
	if err != nil {
		return wire.Result{}, err
	}
	result, _, err := wire.NextResult(answer.Results)
	if err == nil && s.Meta().TimersOverdue() {
		s.fireTimers() // They have waited for a lock.
	}
	return result, err
}

// watch has a key's changes show in s.changed, and reports whether it is still as it was seen.
func (s *shard) watch(key string, seen base.Revision) (held bool, _ error) {
	watched, err := s.Watch(s.disk.State, []byte(key), seen, nil)
	return watched == apply.Held, err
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
	s.lead()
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
		evaluated, err = s.Evaluate(s.disk.State, &apply.Work{Entry: id, Commands: commands, MaxBytes: math.MaxInt, Directory: s.directory})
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
	if m := evaluated.PutOff; m != nil {
		s.t.Logf("machinetest: timer %q of key %q waits: %v", m.Timer, m.Key, m.Why)
	}
	changes, err := s.TakeChanges(s.disk.State)
	if err != nil {
		return nil, err
	}
	s.changed = append(s.changed, changes...)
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

func (s *shard) takeChanged() (changed []probe.Change) {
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
