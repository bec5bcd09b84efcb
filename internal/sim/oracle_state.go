package sim

import (
	"errors"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// execution is a command's run. Its revision tells a second replica's run from a second run.
type execution struct {
	key           string
	before, after int
	revision      uint64
	// noiseFound and noiseLeft are the sizes of the field that a random handler writes.
	noiseFound, noiseLeft int
}

func (e execution) result() int {
	if e.after == 0 {
		return e.before
	}
	return e.after
}

// keyFacts is a key's latest command, and the shard that ran it.
type keyFacts struct {
	execution
	group base.GroupID
	epoch base.Epoch
}

type metaFacts struct {
	span          base.Span
	epoch         base.Epoch
	config        base.Index
	version       base.Version
	revision      base.Revision
	time, horizon base.Time
	digest        apply.Digest
	format        base.ClusterVersion
	ahead         time.Duration
}

// executed checks that a command commits once, alike on every replica, on the state that the key's last
// command left, and in the one shard that owns the key.
func (o *oracle) executed(id callID, e execution) {
	if o.evaluating() {
		o.effects.gathered.executions[id] = e
	}
	o.onCommit(subject{e.key, int(id)}, func() { o.committed(id, e) })
}

func (o *oracle) committed(id callID, e execution) {
	fail := func(format string, args ...any) { o.holds(false, format, args...) }
	shard := o.running.Descriptor
	if first, seen := o.executions[id]; seen {
		if first != e {
			fail("call %d ran twice, or differently on two replicas: %+v, then %+v in shard %d", id, first, e, shard.Group)
		}
		return
	}
	if o.abandoned {
		return
	}
	switch last := o.keys[e.key]; {
	case !shard.Span.Contains(shard.Space.Position(e.key)) || shard.Epoch < last.epoch || shard.Epoch == last.epoch && shard.Group != last.group:
		fail("two owners: shard %d at epoch %d wrote key %q after shard %d at epoch %d did", shard.Group, shard.Epoch, e.key, last.group, last.epoch)
	case e.before != last.after || last.group != 0 && e.noiseFound != last.noiseLeft || e.revision <= last.revision:
		fail("call %d found %+v, and the key's last command was %+v", id, e, last.execution)
	}
	o.executions[id], o.keys[e.key] = e, keyFacts{e, shard.Group, shard.Epoch}
}

// sameMeta checks that replicas are in the same state at the same index, as far as a glance shows.
func (o *oracle) sameMeta(node base.NodeID, m apply.Meta) {
	if o.mayDiffer(node, m) {
		return
	}
	g, facts := o.group(m.Group), metaFacts{m.Span, m.Epoch, m.Config.Index, m.Version, m.Revision, m.Time, m.Horizon, m.Digest, m.Format, m.Ahead}
	if known, seen := g.metas[m.Applied.Index]; seen && known != facts {
		o.w.fail("shard %d at entry %d is %+v on node %d, and was %+v elsewhere", m.Group, m.Applied.Index, facts, node, known)
	}
	if before := g.metas[m.Applied.Index-1]; facts.time < before.time || facts.horizon < before.horizon || facts.format < before.format {
		o.w.fail("shard %d went back at entry %d, from %+v to %+v", m.Group, m.Applied.Index, before, facts)
	}
	g.metas[m.Applied.Index] = facts
	o.w.checkTime(m)
}

// saved checks that whenever replicas store the same index, they store the same keys and records.
func (o *oracle) saved(node base.NodeID, m apply.Meta, d *disk.Disk) {
	o.sameMeta(node, m)
	o.stored(node, m.Group).state = m
	if m.Frozen() {
		o.freezes[freeze{node, m.Attempt}] = true
	}
	o.w.checkRestored(node, m, d)
	if o.mayDiffer(node, m) {
		return
	}
	source, err := snapshot.Open(d.State, m.Group, 64<<10)
	o.w.must(err)
	g, digest := o.group(m.Group), o.digest(source)
	if known, seen := g.digests[m.Applied.Index]; seen && known != digest {
		o.w.fail("node %d's data for shard %d at entry %d differs from another replica's", node, m.Group, m.Applied.Index)
	}
	g.digests[m.Applied.Index] = digest
}

// installs checks that a node's log has reached a snapshot's term before the snapshot replaces its state.
func (o *oracle) installs(node base.NodeID, m apply.Meta) {
	if durable := o.stored(node, m.Group).hard.Term; durable < m.Applied.Term {
		o.w.fail("node %d ingests shard %d as of entry %v with only term %d durable", node, m.Group, m.Applied, durable)
	}
}

// digest reads a view to its end, and closes it.
func (o *oracle) digest(source *snapshot.Source) uint64 {
	digest := xxhash.New()
	next := source.Next
	if source.State().GetShard().GetSpace().GetFsm() { // each replica has an image of its own
		rows := source.Digests()
		next = func() ([]byte, error) {
			page, err := rows.Next()
			data, _ := page.MarshalVT() // a page always encodes
			return data, err
		}
	}
	chunk, err := next()
	for ; err == nil; chunk, err = next() {
		_, _ = digest.Write(chunk) // a Digest never fails
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	o.w.must(errors.Join(err, source.Close()))
	return digest.Sum64()
}

func (o *oracle) noOverlap(node base.NodeID) {
	var held []base.Descriptor
	for group := range o.lastGroup {
		d := o.stored(node, group+1).state.Descriptor
		if d.Group == 0 {
			continue
		}
		for _, other := range held {
			if other.Space.ID == d.Space.ID && other.Span.Overlaps(d.Span) {
				o.w.fail("two owners: node %d stores shard %d as %q and shard %d as %q", node, other.Group, other.Span, d.Group, d.Span)
			}
		}
		held = append(held, d)
	}
}

// mayDiffer reports whether m is excused from being the same on every replica. If it is not, any
// verdict in it is a false alarm, and fails the run.
func (o *oracle) mayDiffer(node base.NodeID, m apply.Meta) bool {
	if o.fickle && m.Group != base.ControllerGroup {
		return true
	}
	if m.Divergence != nil {
		o.w.fail("node %d has a verdict against shard %d: %s", node, m.Group, wire.DescribeDivergence(m.Group, m.Divergence))
	}
	return false
}
