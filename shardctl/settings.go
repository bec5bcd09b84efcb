package shardctl

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
)

// maxRepairAfter keeps the wait for a repair far from overflow.
const maxRepairAfter = 365 * 24 * time.Hour

// SetSpace changes a space's settings. The balancer then works towards them.
func (c *Controller) SetSpace(req *sharddpb.SetSpaceRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planSetSpace, req)})
}

func planSetSpace(e *env, d *layout.Draft, req *sharddpb.SetSpaceRequest) (layout.Operation, *refusal.Error) {
	in, refused := e.Layout.FindSpace(req.GetName())
	if refused != nil {
		return layout.Operation{}, refused
	}
	row := proto.CloneOf(in.Row)
	proto.Merge(row, &pb.SpaceRow{Replicas: req.GetReplicas(), SplitBytes: req.SplitBytes, MergeBytes: req.MergeBytes, SplitRate: req.SplitRate})
	row.WantedReplicas = cmp.Or(req.GetReplicas(), row.GetWantedReplicas())
	replicas, limits := int(row.GetReplicas()), e.Settings.Thresholds(row)
	switch {
	case req.Replicas != nil && req.GetReplicas() == 0:
		refused = refusal.New(refusal.Invalid, "a shard needs at least 1 replica")
	case in.FSM && (req.SplitBytes != nil || req.MergeBytes != nil || req.SplitRate != nil):
		refused = refusal.New(refusal.Invalid, "machine %q is an FSM, so the shards of space %q are never split or "+
			"merged; only --replicas can be set", in.Machine, in.Name)
	case limits.SplitBytes == 0 && !in.FSM:
		refused = refusal.New(refusal.Invalid, "--split-bytes must be above zero; give a large size to put splits off")
	case limits.MergeBytes > limits.SplitBytes/2:
		refused = refusal.New(refusal.Invalid, "--merge-bytes (%d) must be at most half of --split-bytes (%d), "+
			"or shards would split and merge in turn",
			limits.MergeBytes, limits.SplitBytes)
	case replicas > in.Replicas:
		refused = e.CheckNodes(in.Machine, replicas, e.NewPlacement(in.Machine).Size())
	default:
		refused = reduction{fmt.Sprintf("each shard of space %q", in.Name), in.Replicas, replicas}.check(d, req.GetConfirm())
	}
	if refused == nil && req.KeepChangesMs != nil {
		refused = cmp.Or(checkKeep(e.Layout, row, req.GetKeepChangesMs()), d.CheckRoom())
		row.Keeping = nextKeeping(e.View, d, row, req.GetKeepChangesMs())
	}
	if refused != nil {
		return layout.Operation{}, refused
	}
	d.Put(layout.SpaceRow(row))
	plan := fmt.Sprintf("set space %q to %s", in.Name, words.Count(replicas, "replica"))
	if !in.FSM {
		plan += fmt.Sprintf(", to split past %s%s, and to merge under %s",
			words.Size(limits.SplitBytes), words.Rate(limits.SplitRate), words.Size(limits.MergeBytes))
	}
	plan += describeKeeping(row)
	if req.KeepChangesMs != nil && row.GetKeeping() != nil {
		return layout.NewOperation(layout.KindSet, in.Space, 0, in.ShardCount(), plan), nil
	}
	return layout.NewOperation(layout.KindSet, in.Space, 0, 1, plan).Done(), nil
}

// GetBalancer returns the balancer's settings. Only the controller's leader knows what it is doing.
func (c *Controller) GetBalancer() *sharddpb.GetBalancerResponse {
	on, activity := c.view.Settings.BalancerOn(c.layout.Balancer), "known only to the controller's leader"
	if c.Serving() {
		activity = c.lead.balancer.activity(on)
	}
	return &sharddpb.GetBalancerResponse{On: on, RepairAfterMs: uint64(c.view.RepairAfter().Milliseconds()), Activity: activity}
}

// SetBalancer changes the balancer's settings. Operations that it has already started run on.
func (c *Controller) SetBalancer(req *sharddpb.SetBalancerRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planSetBalancer, req)})
}

func planSetBalancer(e *env, d *layout.Draft, req *sharddpb.SetBalancerRequest) (layout.Operation, *refusal.Error) {
	if req.GetRepairAfterMs() > uint64(maxRepairAfter.Milliseconds()) {
		return layout.Operation{}, refusal.New(refusal.Invalid, "--repair-after is at most %v; "+
			"turn the balancer off to stop repairs", maxRepairAfter)
	}
	row := &pb.BalancerRow{}
	proto.Merge(row, e.Layout.Balancer)
	proto.Merge(row, &pb.BalancerRow{On: req.On, RepairAfterMs: req.RepairAfterMs})
	d.Put(&pb.Row{Kind: &pb.Row_Balancer{Balancer: row}})
	repairAfter := e.Settings.RepairDelay(row)
	plan := fmt.Sprintf("have the balancer off; when on, it repairs after %v", repairAfter)
	if e.Settings.BalancerOn(row) {
		plan = fmt.Sprintf("have the balancer on, and repair after %v", repairAfter)
	}
	return layout.NewOperation(layout.KindSet, base.Space{}, 0, 1, plan).Done(), nil
}

// Unpin lets the balancer move a shard again.
func (c *Controller) Unpin(req *sharddpb.UnpinRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), reply: reply, plan: planWith(planUnpin, req)})
}

func planUnpin(e *env, d *layout.Draft, req *sharddpb.UnpinRequest) (layout.Operation, *refusal.Error) {
	s, refused := e.Layout.FindShard(base.GroupID(req.GetShard()))
	if refused != nil {
		return layout.Operation{}, refused
	}
	if s.Pinned {
		if refused := unpinning(e.View, s).check(d, req.GetConfirm()); refused != nil {
			return layout.Operation{}, refused
		}
		d.Put(layout.ShardRow(s.Descriptor, layout.Marks{FixedStart: s.FixedStart}))
	}
	e.balancer.forgetChoices(s.Group)
	return layout.NewOperation(layout.KindSet, s.Space, s.Group, 1, "unpin "+layout.ShardText(s)).Done(), nil
}

// unpinning returns what the balancer will do to the number of a shard's replicas once it is unpinned.
func unpinning(v *observe.View, s *layout.Shard) reduction {
	voters := len(s.Config.Voters)
	if op := v.Layout.Operations.HolderOf(s.Group, s.Space.ID); op.Kind() == layout.KindMove {
		voters = max(voters, len(op.GetVoters()))
	}
	if s.Group == base.ControllerGroup {
		return reduction{layout.ShardText(s), voters, v.Layout.VotersWanted()}
	}
	return reduction{layout.ShardText(s), voters, v.DueReplicas(s.Owner)}
}
