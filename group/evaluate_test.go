package group

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// newEvaluatingRig returns a leader of the newest format, whose command "op" calls handler and then writes.
func newEvaluatingRig(t *testing.T, handler func()) *rig {
	r := newRig(t)
	r.env.Now, r.env.DeltasInFlight, r.env.Deltas.Limit = 1, 1, 1<<20
	r.env.Machines["m"].Add(&definition.Operation{Name: "op", Run: func(store definition.Store, _ []byte) wire.Result {
		handler()
		store.Set("f", nil)
		return wire.Result{}
	}})
	config := base.Config{Index: base.InitialIndex, Voters: []base.Member{r.self}, NextReplica: 2}
	first := apply.FirstMeta(base.Descriptor{Group: r.group, Space: base.Space{ID: 2, Machine: "m"}, Epoch: 1, Config: config}, 1)
	first.Format = base.NewestClusterVersion
	r.Create(first)
	r.settle()
	return r
}

// submitCalls returns where the receipt of a parcel of that many commands will be.
func (r *rig) submitCalls(count base.Seq) **sharddpb.Receipt {
	section, receipt := wire.BeginSection(nil, base.ClientID{1}, 1), new(*sharddpb.Receipt)
	for seq := range count {
		section = wire.AppendCall(section, seq+1, 1, "op", "k", nil)
	}
	r.Submit(wire.Vetted{Parcel: &sharddpb.Parcel{Machine: "m", Commands: section}}, func(got *sharddpb.Receipt) { *receipt = got })
	return receipt
}

func TestSlowHandlersEndTheirDeltaLongBeforeTheyCountAsHung(t *testing.T) {
	const calls = 20 * hungTimeouts
	var r *rig
	runs := 0
	r = newEvaluatingRig(t, func() {
		runs++
		r.env.Ticks++
		r.Tick()
	})
	before := r.meta.Revision
	receipt := r.submitCalls(calls)
	r.settle()
	if *receipt == nil || (*receipt).GetRefusal() != nil || runs != calls || r.meta.Revision != before+calls {
		t.Errorf("after %d runs and %d writes the receipt is %v", runs, r.meta.Revision-before, *receipt)
	}
}

func TestDeltaOfRefusedCallsIsDroppedThoughTheLeaderStays(t *testing.T) {
	r := newEvaluatingRig(t, func() {})
	before := r.meta.Revision
	receipt := r.submitCalls(1)
	r.Flush(true)
	run, _ := r.env.Out.Jobs[len(r.env.Out.Jobs)-1].(*job.Run)
	r.env.Out = Outbox{}
	r.park("a test")
	r.resume()
	r.run(run)
	r.Ran(run)
	r.settle()
	r.want((*receipt).GetRefusal(), refusal.Unavailable, "parked")
	if run.Evaluation.Delta == nil || r.meta.Revision != before {
		t.Errorf("a delta of %d bytes was made, and the refused call wrote %d times", len(run.Evaluation.Delta), r.meta.Revision-before)
	}
}

func TestReplicaThatWasUnfitStaysParkedWhenItsSlowJobReturns(t *testing.T) {
	var r *rig
	r = newEvaluatingRig(t, func() {
		for range hungTimeouts*r.env.ElectionTicks + 1 {
			r.env.Ticks++
			r.parkIfHung()
		}
		r.env.NewestFormat = base.ClusterV1
	})
	r.submitCalls(1)
	r.settle()
	if !strings.Contains(r.life.problem, "cluster version") {
		t.Errorf("the replica's problem is %q", r.life.problem)
	}
}
