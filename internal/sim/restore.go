package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/schema"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/snapshot"
)

const (
	// copyPrefix leads the name of every restored space.
	copyPrefix = "copy-"
	// archivePause is the mean time between the steps of a backup or a restore.
	archivePause = 8 * time.Millisecond
)

// restoration makes a new space of an archive, a step at a time.
type restoration struct {
	*archive
	name       string
	blueprints []*sharddpb.Blueprint
	shards     []backup.Shard
	// loads is what operation op has yet to store.
	op    uint64
	loads []*sharddpb.LoadRequest
	// began has the time at which each attempt made its space.
	began map[base.SpaceID]base.Time
}

func (a *archive) newRestoration() *restoration {
	r := &restoration{archive: a, name: fmt.Sprint(copyPrefix, len(a.restorations)+1), began: map[base.SpaceID]base.Time{}}
	r.blueprints, r.shards = backup.Plan(a.spaces[:1])
	r.blueprints[0].Space.Name = r.name
	a.restorations = append(a.restorations, r)
	return r
}

func (r *restoration) request(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
	c.Restore(&sharddpb.RestoreRequest{RequestId: id, Blueprints: r.blueprints}, reply)
}

// begin starts on an operation's loads. Each key gets one of its own, so that faults fall between them.
func (r *restoration) begin(op uint64) {
	r.op, r.loads = op, nil
	for place, shard := range r.shards {
		all := r.data[shard.Parts[0]]
		keyRecords := proto.CloneOf(all)
		keyRecords.Keys = nil
		batches := []*sharddpb.Batch{shard.FirstBatch(keyRecords)}
		for keys := range slices.Chunk(all.GetKeys(), 1) {
			batches = append(batches, &sharddpb.Batch{Keys: keys})
		}
		for i, batch := range batches {
			r.loads = append(r.loads, &sharddpb.LoadRequest{
				Operation: op, Place: uint32(place), Sequence: uint64(i), Batch: batch, Last: i == len(batches)-1,
				Revision: uint64(shard.Revision), Time: int64(shard.Time), FormerSpaces: []uint64{uint64(r.space().ID)},
			})
		}
	}
}

// load offers the next load to some node. It sets op to zero if the operation has been given up.
func (r *restoration) load() {
	n, request, last := pick(r.rand, r.nodes...), r.loads[0], len(r.loads) == 1
	if !n.answers() {
		return
	}
	n.do(n.life, func() {
		h := n.life.host
		if _, why := h.Locate(&sharddpb.LocateRequest{Space: r.name}); !last && (why == nil || r.listedBy(h.Controller())) {
			r.fail("%s shows space %q, which lacks %d loads", n.name, r.name, len(r.loads))
		}
		restoring, why := h.Controller().RestoredShard(base.OpID(r.op), request.GetPlace())
		if why == nil {
			r.began[restoring.Shard.Space.ID] = restoring.Began
			load, err := host.VetLoad(restoring, request)
			r.must(err)
			why = h.Fill(load)
		}
		switch {
		case why == nil, why.GetCode() == refusal.ConditionFailed && request.GetLast():
			r.loads = r.loads[1:]
		case why.GetCode() == refusal.Conflict:
			r.op = 0
		case why.GetCode() == refusal.ConditionFailed, why.GetCode() == refusal.Invalid:
			r.fail("load %d of place %d was refused: %v", request.GetSequence(), request.GetPlace(), why)
		}
	})
}

func (r *restoration) listedBy(c *shardctl.Controller) bool {
	return slices.ContainsFunc(c.ListSpaces().GetSpaces(), func(s *sharddpb.SpaceStatus) bool { return s.GetSpace().GetName() == r.name })
}

// checkRestored checks that a replica which is stored as whole holds just what its backup does.
func (w *world) checkRestored(node base.NodeID, m apply.Meta, d *disk.Disk) {
	if !m.Loading.Whole {
		return
	}
	r := w.restorations[slices.IndexFunc(w.restorations, func(r *restoration) bool { return r.name == m.Space.Name })]
	shard := r.shards[slices.IndexFunc(r.shards, func(s backup.Shard) bool { return base.Position(s.Parts[0].GetExtent().GetStart()) == m.Span.Start })]
	view, err := snapshot.Open(d.State, m.Group, 1)
	w.must(err)
	_, got := w.readAll(view, m.Span.Start)
	want := proto.CloneOf(r.data[shard.Parts[0]])
	if ahead := shard.Time - r.began[m.Space.ID]; ahead > base.Time(base.MaxStandstill.Microseconds()) {
		w.reach(restoreSetTimeBack)
		shard.Time -= ahead
		for _, keyRecord := range wire.KeyRecordsOf(want) {
			keyRecord.Time -= int64(ahead)
		}
	}
	want.Memos = slices.DeleteFunc(want.Memos, func(r *sharddpb.Batch_Annex) bool { return base.Time(r.GetTime()) <= m.Time })
	// What is under way between keys is rewritten for the new space. The bank's books show if any of it reaches the old one.
	if len(got.GetLocks()) != len(want.GetLocks()) || len(got.GetDelayed()) != len(want.GetDelayed()) {
		w.fail("node %d has restored shard %d with other locks or delayed messages than its backup holds", node, m.Group)
	}
	for _, b := range []*sharddpb.Batch{got, want} {
		b.Delayed, b.Marks, b.Locks, b.Outbox = nil, nil, nil, nil
	}
	if !proto.Equal(got, want) {
		w.fail("node %d has restored shard %d as %v, and its backup holds %v", node, m.Group, got, want)
	}
	saved := schema.Record(shard.Parts[0].GetExtent().GetSchemas()).Since(m.Version)
	if m.StoredSchema().Union(saved) != m.StoredSchema() {
		w.fail("restored shard %d lacks some of its backup's schema", m.Group)
	}
	if m.Revision < shard.Revision || m.Time < shard.Time {
		w.fail("restored shard %d is at revision %d and time %d, and its backup had reached %d and %d", m.Group, m.Revision, m.Time, shard.Revision, shard.Time)
	}
}

// archivist backs the space up and restores it, again and again while the storm lasts.
type archivist struct {
	*world
	archive     *archive
	restoration *restoration
	// askAt is the earliest time for its next request.
	askAt time.Duration
}

func (a *archivist) run() {
	switch c, r := a.operator.leader(), a.restoration; {
	case a.history.stopping:
		// A restore that is left open would run for ten minutes.
		a.tidy(c)
		a.after(a.electionTimeout(), a.run)
		return
	case a.calm:
		a.tidy(c)
	case a.archive == nil:
		if c != nil && a.tidy(c) && a.now >= a.askAt {
			spaces := []string{spaceName}
			if a.tellers > 0 && a.chance(0.7) {
				spaces = append(spaces, vaultName)
			}
			a.archive = a.newArchive(c, spaces...)
		}
	case !a.archive.finished:
		a.archive.advance()
	case r == nil && a.tellers > 0 && a.chance(0.7):
		a.archive, a.askAt = nil, a.now+a.about(a.electionTimeout())
	case r == nil:
		a.restoration = a.archive.newRestoration()
	case r.op == 0:
		a.ask(r.request, func(op *sharddpb.Operation) { r.begin(op.GetId()) })
	case len(r.loads) > 1 && a.chance(0.003):
		a.reach(restoreBegunAgain)
		r.op = 0
	case len(r.loads) > 0:
		r.load()
	case c != nil:
		for _, op := range operations(c) {
			if op.GetId() == r.op && ended(op) {
				a.archive, a.restoration = nil, nil
			}
		}
	}
	a.after(a.about(archivePause), a.run)
}

func (a *archivist) ask(request func(*shardctl.Controller, []byte, shardctl.Reply), then func(*sharddpb.Operation)) {
	if a.now >= a.askAt {
		a.askAt = a.now + a.electionTimeout()/2
		a.operator.ask(request, then)
	}
}

// tidy takes a step towards no restore and no restored space, and reports whether there is none.
func (a *archivist) tidy(c *shardctl.Controller) bool {
	if c == nil {
		return false
	}
	for _, space := range c.ListSpaces().GetSpaces() {
		if name := space.GetSpace().GetName(); strings.HasPrefix(name, copyPrefix) {
			a.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
				c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: name}, reply)
			}, nil)
			return false
		}
	}
	for _, op := range operations(c) {
		if op.GetKind() == "restore" && !ended(op) {
			a.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
				c.CancelOperation(&sharddpb.CancelOperationRequest{RequestId: id, Id: op.GetId()}, reply)
			}, nil)
			return false
		}
	}
	return true
}

// startArchivist has about half of the runs make backups, which take time.
func (w *world) startArchivist() {
	if w.keys%3 == 0 || w.tellers > 0 && w.keys%3 == 1 {
		(&archivist{world: w}).run()
	}
}
