package layout

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
)

// batchBytes is the size at which a draft takes no further decisions. They wait for the next.
const batchBytes = 1 << 20

// Draft is the next write. All its decisions are made on the recorded layout, and none sees
// another, so no two of them may touch the same row.
type Draft struct {
	Layout *Layout
	Now    base.Time

	rows [][]byte
	size int
	// Counters run ahead of the layout's, as do the slots that new operations have taken.
	Counters   Counters
	reused     [origins]int
	freshSlots int
	// firstUsed is the machines that get their first row.
	firstUsed []string
	// DryRun says that it serves a dry run, and will not be written.
	DryRun bool
	// Requests counts the operators' requests that it answers.
	Requests int
}

// NewDraft returns an empty draft of the write that follows the layout's version.
func NewDraft(l *Layout, now base.Time) *Draft {
	return &Draft{Layout: l, Now: now, Counters: l.Counters}
}

// Len returns how many rows the draft has.
func (d *Draft) Len() int { return len(d.rows) }

// Empty reports whether there is nothing to write.
func (d *Draft) Empty() bool { return len(d.rows) == 0 }

// Full reports whether further decisions must wait for the next draft.
func (d *Draft) Full() bool { return d.size >= batchBytes }

// Put gives a row its version, and adds it.
func (d *Draft) Put(r *pb.Row) {
	r.Version = d.Layout.Version + uint64(len(d.rows)) + 1
	encoded := encode(r)
	d.rows, d.size = append(d.rows, encoded), d.size+len(encoded)
}

// NewSpaceID returns an ID that no space has had.
func (d *Draft) NewSpaceID() base.SpaceID {
	d.Counters.Space++
	return d.Counters.Space
}

// NewShardID returns an ID that no shard has had.
func (d *Draft) NewShardID() base.GroupID {
	d.Counters.Shard++
	return d.Counters.Shard
}

// Start gives a new operation its ID and its slot, and records it.
func (d *Draft) Start(op Operation) {
	d.Counters.Operation++
	op.Status.Id, op.Status.Started = uint64(d.Counters.Operation), int64(d.Now)
	table, reused := &d.Layout.Operations, &d.reused[op.origin()]
	if ended := table.Ended[op.origin()]; len(ended)-*reused >= KeptOperations {
		op.Slot = ended[*reused].GetSlot()
		*reused++
	} else {
		op.Slot = uint64(len(table.bySlot) + d.freshSlots)
		d.freshSlots++
	}
	d.Update(op)
}

// Update records a new form of an operation.
func (d *Draft) Update(op Operation) {
	if !op.Running() {
		op.Status.Ended = int64(d.Now)
	}
	d.Put(operationRow(op.OperationRow))
}

// Seal returns the finished draft as the argument of a write.
func (d *Draft) Seal() *pb.LayoutChanges {
	if last := d.Counters; last != d.Layout.Counters {
		d.Put(&pb.Row{Kind: &pb.Row_Counters{Counters: &pb.CountersRow{
			Space: uint64(last.Space), Shard: uint64(last.Shard), Operation: uint64(last.Operation),
		}}})
	}
	version := d.Layout.Version + uint64(len(d.rows))
	return &pb.LayoutChanges{Since: d.Layout.Version, Version: version, Latest: version, Rows: d.rows}
}

// CheckRoom refuses another operation if operators have as many running as they may.
func (d *Draft) CheckRoom() *refusal.Error {
	if d.Layout.Operations.CountRunning(ByOperator)+d.Requests < MaxRunning {
		return nil
	}
	return refusal.New(refusal.Busy, "%d operations are running, which is the limit; wait for some to end", MaxRunning)
}

// ChangeSpace records a space's row as change leaves a copy of it.
func (d *Draft) ChangeSpace(in *Space, change func(*pb.SpaceRow)) {
	row := proto.CloneOf(in.Row)
	change(row)
	d.Put(SpaceRow(row))
}

// ReleaseName frees the name that a closing space holds.
func (d *Draft) ReleaseName(in *Space) {
	d.ChangeSpace(in, func(row *pb.SpaceRow) { row.Closing = nil })
}

// StopAwaiting ends the wait for the displaced node, and so its successor's probation.
func (d *Draft) StopAwaiting() {
	row := proto.CloneOf(d.Layout.Awaited)
	row.Awaited = false
	d.Put(NodeRow(row))
}
