package view

import (
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Operation is a change that the controller carries through.
type Operation struct {
	Op    uint64 `json:"op"`
	Kind  string `json:"kind"`
	State string `json:"state"`
	Space string `json:"space"`
	Shard uint64 `json:"shard"`
	// Left and Right are a split's halves, or the shards of a merge.
	Left      uint64    `json:"left,omitempty"`
	Right     uint64    `json:"right,omitempty"`
	Plan      string    `json:"plan"`
	Reason    string    `json:"reason"`
	Step      string    `json:"step"`
	StepsDone uint32    `json:"steps_done"`
	Steps     uint32    `json:"steps"`
	Error     string    `json:"error"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
}

// OfOperation returns the view of op.
func OfOperation(op *sharddpb.Operation) Operation {
	v := Operation{
		Op: op.GetId(), Kind: op.GetKind(), Space: op.GetSpace(), Shard: op.GetShard(), Right: op.GetRight(),
		State: strings.ToLower(strings.TrimPrefix(op.GetState().String(), "STATE_")),
		Plan:  op.GetPlan(), Reason: op.GetReason(), Error: op.GetError(),
		Step: op.GetStep(), StepsDone: op.GetStepsDone(), Steps: op.GetSteps(),
		Started: moment(op.GetStarted()), Ended: moment(op.GetEnded()),
	}
	if v.Right != 0 {
		v.Left = v.Shard
	}
	return v
}

func moment(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return base.Time(micros).Std()
}
