package layout

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// MaxRunning bounds the operations that users have under way, so that a drop can end all of
	// them in one write.
	MaxRunning = 256
	// MaxAutomatic is the same for those that the controller starts unasked.
	MaxAutomatic = 128
	// KeptOperations is how many ended operations of each origin are remembered, for callers that
	// wait for one or repeat its request.
	KeptOperations = 1024
)

// Kind is what an operation does, as users see it. It is stored, so a build may meet one that it lacks.
type Kind string

// The kinds of operation.
const (
	KindCreate   Kind = "create"
	KindRestore  Kind = "restore"
	KindDrop     Kind = "drop"
	KindSplit    Kind = "split"
	KindMove     Kind = "move"
	KindTransfer Kind = "transfer"
	KindMerge    Kind = "merge"
	KindDrain    Kind = "drain"
	KindUndrain  Kind = "undrain"
	KindRemove   Kind = "remove"
	KindReplace  Kind = "replace"
	KindUpgrade  Kind = "upgrade"
	KindSet      Kind = "set"
)

// Origin is who started an operation. Each has its own bounds, so that a busy balancer can neither
// keep an operator's operation from starting nor push it out of the list.
type Origin int

// The origins of operations.
const (
	ByOperator Origin = iota
	ByController
	origins
)

// Operation is an operation's row. One that is in the layout is never changed, only replaced.
type Operation struct{ *pb.OperationRow }

// NewOperation returns a running operation that has no ID yet. Draft.Start gives it one.
func NewOperation(k Kind, in base.Space, group base.GroupID, steps int, plan string) Operation {
	return Operation{&pb.OperationRow{Space: uint64(in.ID), Status: &sharddpb.Operation{
		Kind:  string(k),
		State: sharddpb.Operation_STATE_RUNNING,
		Space: in.Name,
		Shard: uint64(group),
		Plan:  plan,
		Step:  "starting",
		Steps: uint32(steps),
	}}}
}

// Exists reports whether op is an operation, and not the zero value that stands for none.
func (op Operation) Exists() bool { return op.OperationRow != nil }

func (op Operation) ID() base.OpID         { return base.OpID(op.GetStatus().GetId()) }
func (op Operation) Kind() Kind            { return Kind(op.GetStatus().GetKind()) }
func (op Operation) SpaceID() base.SpaceID { return base.SpaceID(op.GetSpace()) }

// Shard is a shard as the layout records it. One that is in the layout is never changed, only replaced.
func (op Operation) Shard() base.GroupID { return base.GroupID(op.GetStatus().GetShard()) }
func (op Operation) Right() base.GroupID { return base.GroupID(op.GetStatus().GetRight()) }
func (op Operation) NodeID() base.NodeID { return base.NodeID(op.GetNode()) }
func (op Operation) Clone() Operation    { return Operation{proto.CloneOf(op.OperationRow)} }

// Running reports whether the operation exists and has not ended.
func (op Operation) Running() bool {
	return op.GetStatus().GetState() == sharddpb.Operation_STATE_RUNNING
}

func (op Operation) origin() Origin {
	if op.GetAutomatic() {
		return ByController
	}
	return ByOperator
}

// AsAutomatic marks a new operation as the controller's own idea.
func (op Operation) AsAutomatic(reason string) Operation {
	op.Automatic, op.Status.Reason = true, reason
	return op
}

// Undone returns op as it is once it has begun to give up.
func (op Operation) Undone(reason string) Operation {
	op = op.Clone()
	op.Undoing = reason
	return op
}

// Done returns op as it is once it has succeeded.
func (op Operation) Done() Operation {
	op = op.Clone()
	op.Status.State, op.Status.Step, op.Status.StepsDone = sharddpb.Operation_STATE_DONE, "", op.Status.GetSteps()
	return op
}

// Failed returns op as it is once it has failed.
func (op Operation) Failed(reason string) Operation {
	op = op.Clone()
	op.Status.State, op.Status.Step, op.Status.Error = sharddpb.Operation_STATE_FAILED, "", reason
	return op
}

// Operations is the layout's table of operations.
type Operations struct {
	bySlot    map[uint64]Operation
	ByID      map[base.OpID]Operation
	ByRequest map[string]Operation
	// Running is ordered by ID, and ended by when they ended.
	Running []Operation
	Ended   [origins][]Operation
}

func newOperations() Operations {
	return Operations{bySlot: map[uint64]Operation{}, ByID: map[base.OpID]Operation{}, ByRequest: map[string]Operation{}}
}

func (t *Operations) put(op Operation) {
	if old := t.bySlot[op.GetSlot()]; old.Exists() {
		t.remove(old)
	}
	t.bySlot[op.GetSlot()], t.ByID[op.ID()] = op, op
	if len(op.GetRequestId()) > 0 {
		t.ByRequest[string(op.GetRequestId())] = op
	}
	if !op.Running() {
		t.Ended[op.origin()] = append(t.Ended[op.origin()], op)
		return
	}
	i, _ := slices.BinarySearchFunc(t.Running, op, CompareOperations)
	t.Running = slices.Insert(t.Running, i, op)
}

func (t *Operations) remove(op Operation) {
	delete(t.ByID, op.ID())
	if t.ByRequest[string(op.GetRequestId())] == op {
		delete(t.ByRequest, string(op.GetRequestId()))
	}
	list := &t.Ended[op.origin()]
	if op.Running() {
		list = &t.Running
	}
	*list = slices.DeleteFunc(*list, func(other Operation) bool { return other == op })
}

// HolderOf returns the running operation that has a shard to itself, if there is one. A create or a
// restore has all the shards of its spaces, and a split or a merge has both halves.
func (t *Operations) HolderOf(group base.GroupID, in base.SpaceID) Operation {
	for _, op := range t.Running {
		if op.SpaceID() == in && (op.Shard() == group || op.Right() == group || op.Kind() == KindCreate) ||
			slices.Contains(op.GetSpaces(), uint64(in)) {
			return op
		}
	}
	return Operation{}
}

// Changing returns the running operation that drains or removes a node, if there is one.
func (t *Operations) Changing(node base.NodeID) Operation {
	if i := slices.IndexFunc(t.Running, func(op Operation) bool { return op.NodeID() == node }); i >= 0 {
		return t.Running[i]
	}
	return Operation{}
}

// CountRunning counts the running operations of one origin.
func (t *Operations) CountRunning(of Origin) int {
	n := 0
	for _, op := range t.Running {
		if op.origin() == of {
			n++
		}
	}
	return n
}

// CompareOperations orders operations by ID.
func CompareOperations(a, b Operation) int { return cmp.Compare(a.ID(), b.ID()) }

// Preview returns what a dry run shows of an operation.
func (op Operation) Preview() *sharddpb.Operation {
	status := op.GetStatus()
	shown := &sharddpb.Operation{Kind: status.GetKind(), Space: status.GetSpace(), Shard: status.GetShard(), Plan: status.GetPlan(), Steps: status.GetSteps()}
	if op.Kind() == KindMerge {
		shown.Right = status.GetRight()
	}
	return shown
}
