package shardctl

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
)

// batchBytes is the size at which a draft takes no further decisions. They wait for the next.
const batchBytes = 1 << 20

// draft is the next write. All its decisions are made on the recorded layout, and none sees
// another, so no two of them may touch the same row.
type draft struct {
	layout *layout
	now    base.Time

	rows [][]byte
	size int
	// counters run ahead of the layout's, as do the slots that new operations have taken.
	counters   counters
	reused     [origins]int
	freshSlots int
	// firstUsed is the machines that get their first row.
	firstUsed []string
	// dryRun says that it serves a dry run, and will not be written.
	dryRun bool
	// requests counts the operators' requests that it answers.
	requests int
}

// newDraft returns an empty draft of the write that follows the layout's version.
func newDraft(l *layout, now base.Time) *draft {
	return &draft{layout: l, now: now, counters: l.counters}
}

func (d *draft) len() int    { return len(d.rows) }
func (d *draft) empty() bool { return len(d.rows) == 0 }
func (d *draft) full() bool  { return d.size >= batchBytes }

func (d *draft) put(r *pb.Row) {
	r.Version = d.layout.version + uint64(len(d.rows)) + 1
	encoded := encode(r)
	d.rows, d.size = append(d.rows, encoded), d.size+len(encoded)
}

func (d *draft) newSpaceID() base.SpaceID {
	d.counters.space++
	return d.counters.space
}

func (d *draft) newShardID() base.GroupID {
	d.counters.shard++
	return d.counters.shard
}

// start gives a new operation its ID and its slot, and records it.
func (d *draft) start(op operation) {
	d.counters.operation++
	op.Status.Id, op.Status.Started = uint64(d.counters.operation), int64(d.now)
	table, reused := &d.layout.operations, &d.reused[op.origin()]
	if ended := table.ended[op.origin()]; len(ended)-*reused >= keptOperations {
		op.Slot = ended[*reused].GetSlot()
		*reused++
	} else {
		op.Slot = uint64(len(table.bySlot) + d.freshSlots)
		d.freshSlots++
	}
	d.update(op)
}

// update records a new form of an operation.
func (d *draft) update(op operation) {
	if !op.running() {
		op.Status.Ended = int64(d.now)
	}
	d.put(operationRow(op.OperationRow))
}

// seal returns the finished draft as the argument of a write.
func (d *draft) seal() *pb.LayoutChanges {
	if last := d.counters; last != d.layout.counters {
		d.put(&pb.Row{Kind: &pb.Row_Counters{Counters: &pb.CountersRow{
			Space: uint64(last.space), Shard: uint64(last.shard), Operation: uint64(last.operation),
		}}})
	}
	version := d.layout.version + uint64(len(d.rows))
	return &pb.LayoutChanges{Since: d.layout.version, Version: version, Latest: version, Rows: d.rows}
}

// checkRoom refuses another operation if operators have as many running as they may.
func (d *draft) checkRoom() *refusal.Error {
	if d.layout.operations.countRunning(byOperator)+d.requests < maxRunning {
		return nil
	}
	return refusal.New(refusal.Busy, "%d operations are running, which is the limit; wait for some to end", maxRunning)
}

// changeSpace records a space's row as change leaves a copy of it.
func (d *draft) changeSpace(in *space, change func(*pb.SpaceRow)) {
	row := proto.CloneOf(in.row)
	change(row)
	d.put(spaceRow(row))
}

// releaseName frees the name that a closing space holds.
func (d *draft) releaseName(in *space) {
	d.changeSpace(in, func(row *pb.SpaceRow) { row.Closing = nil })
}

// stopAwaiting ends the wait for the displaced node, and so its successor's probation.
func (d *draft) stopAwaiting() {
	row := proto.CloneOf(d.layout.awaited)
	row.Awaited = false
	d.put(nodeRow(row))
}
