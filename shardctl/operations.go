package shardctl

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxRunning bounds the operations that users have under way, so that a drop can end all of
	// them in one write.
	maxRunning = 256
	// maxAutomatic is the same for those that the controller starts unasked.
	maxAutomatic = 128
	// keptOperations is how many ended operations of each origin are remembered, for callers that
	// wait for one or repeat its request.
	keptOperations = 1024
)

// kind is what an operation does, as users see it. It is stored, so a build may meet one that it lacks.
type kind string

const (
	kindCreate   kind = "create"
	kindRestore  kind = "restore"
	kindDrop     kind = "drop"
	kindSplit    kind = "split"
	kindMove     kind = "move"
	kindTransfer kind = "transfer"
	kindMerge    kind = "merge"
	kindDrain    kind = "drain"
	kindUndrain  kind = "undrain"
	kindRemove   kind = "remove"
	kindReplace  kind = "replace"
	kindUpgrade  kind = "upgrade"
	kindSet      kind = "set"
)

// origin is who started an operation. Each has its own bounds, so that a busy balancer can neither
// keep an operator's operation from starting nor push it out of the list.
type origin int

const (
	byOperator origin = iota
	byController
	origins
)

// operation is an operation's row. One that is in the layout is never changed, only replaced.
type operation struct{ *pb.OperationRow }

func newOperation(k kind, in base.Space, group base.GroupID, steps int, plan string) operation {
	return operation{&pb.OperationRow{Space: uint64(in.ID), Status: &sharddpb.Operation{
		Kind:  string(k),
		State: sharddpb.Operation_STATE_RUNNING,
		Space: in.Name,
		Shard: uint64(group),
		Plan:  plan,
		Step:  "starting",
		Steps: uint32(steps),
	}}}
}

func (op operation) exists() bool        { return op.OperationRow != nil }
func (op operation) id() base.OpID       { return base.OpID(op.GetStatus().GetId()) }
func (op operation) kind() kind          { return kind(op.GetStatus().GetKind()) }
func (op operation) space() base.SpaceID { return base.SpaceID(op.GetSpace()) }
func (op operation) shard() base.GroupID { return base.GroupID(op.GetStatus().GetShard()) }
func (op operation) right() base.GroupID { return base.GroupID(op.GetStatus().GetRight()) }
func (op operation) node() base.NodeID   { return base.NodeID(op.GetNode()) }
func (op operation) clone() operation    { return operation{proto.CloneOf(op.OperationRow)} }

func (op operation) running() bool {
	return op.GetStatus().GetState() == sharddpb.Operation_STATE_RUNNING
}

func (op operation) origin() origin {
	if op.GetAutomatic() {
		return byController
	}
	return byOperator
}

// automatic marks a new operation as the controller's own idea.
func (op operation) automatic(reason string) operation {
	op.Automatic, op.Status.Reason = true, reason
	return op
}

// undone returns op as it is once it has begun to give up.
func (op operation) undone(reason string) operation {
	op = op.clone()
	op.Undoing = reason
	return op
}

// done returns op as it is once it has succeeded.
func (op operation) done() operation {
	op = op.clone()
	op.Status.State, op.Status.Step, op.Status.StepsDone = sharddpb.Operation_STATE_DONE, "", op.Status.GetSteps()
	return op
}

// failed returns op as it is once it has failed.
func (op operation) failed(reason string) operation {
	op = op.clone()
	op.Status.State, op.Status.Step, op.Status.Error = sharddpb.Operation_STATE_FAILED, "", reason
	return op
}

// operations is the layout's table of operations.
type operations struct {
	bySlot    map[uint64]operation
	byID      map[base.OpID]operation
	byRequest map[string]operation
	// running is ordered by ID, and ended by when they ended.
	running []operation
	ended   [origins][]operation
}

func newOperations() operations {
	return operations{bySlot: map[uint64]operation{}, byID: map[base.OpID]operation{}, byRequest: map[string]operation{}}
}

func (t *operations) put(op operation) {
	if old := t.bySlot[op.GetSlot()]; old.exists() {
		t.remove(old)
	}
	t.bySlot[op.GetSlot()], t.byID[op.id()] = op, op
	if len(op.GetRequestId()) > 0 {
		t.byRequest[string(op.GetRequestId())] = op
	}
	if !op.running() {
		t.ended[op.origin()] = append(t.ended[op.origin()], op)
		return
	}
	i, _ := slices.BinarySearchFunc(t.running, op, compareOperations)
	t.running = slices.Insert(t.running, i, op)
}

func (t *operations) remove(op operation) {
	delete(t.byID, op.id())
	if t.byRequest[string(op.GetRequestId())] == op {
		delete(t.byRequest, string(op.GetRequestId()))
	}
	list := &t.ended[op.origin()]
	if op.running() {
		list = &t.running
	}
	*list = slices.DeleteFunc(*list, func(other operation) bool { return other == op })
}

// holderOf returns the running operation that has a shard to itself, if there is one. A create or a
// restore has all the shards of its spaces, and a split or a merge has both halves.
func (t *operations) holderOf(group base.GroupID, in base.SpaceID) operation {
	for _, op := range t.running {
		if op.space() == in && (op.shard() == group || op.right() == group || op.kind() == kindCreate) || slices.Contains(op.GetSpaces(), uint64(in)) {
			return op
		}
	}
	return operation{}
}

// changing returns the running operation that drains or removes a node, if there is one.
func (t *operations) changing(node base.NodeID) operation {
	if i := slices.IndexFunc(t.running, func(op operation) bool { return op.node() == node }); i >= 0 {
		return t.running[i]
	}
	return operation{}
}

func (t *operations) countRunning(of origin) int {
	n := 0
	for _, op := range t.running {
		if op.origin() == of {
			n++
		}
	}
	return n
}

func compareOperations(a, b operation) int { return cmp.Compare(a.id(), b.id()) }

// preview returns what a dry run shows of an operation.
func (op operation) preview() *sharddpb.Operation {
	status := op.GetStatus()
	shown := &sharddpb.Operation{Kind: status.GetKind(), Space: status.GetSpace(), Shard: status.GetShard(), Plan: status.GetPlan(), Steps: status.GetSteps()}
	if op.kind() == kindMerge {
		shown.Right = status.GetRight()
	}
	return shown
}
