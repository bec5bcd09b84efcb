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
	"github.com/shardd/shardd/shardctl/planner"
)

// mergeFraction is how many times smaller than a space's split size its merge size is, at the
// least, until an operator sets that.
const mergeFraction = 8

// maxRepairAfter keeps the wait for a repair far from overflow.
const maxRepairAfter = 365 * 24 * time.Hour

// Balancing tunes what the controller does unasked. A field that is zero takes its default. The
// times are counted in ticks.
type Balancing struct {
	// Limits has the planner's defaults, except that SplitAfter is 30 seconds.
	Limits planner.Limits

	// Off and RepairAfter, 5 minutes, hold until an operator sets them.
	Off         bool
	RepairAfter time.Duration
	// SplitBytes, 256 MiB, MergeBytes, 32 MiB, and SplitRate, 50,000 calls a second, hold for each
	// space until an operator sets them.
	SplitBytes, MergeBytes, SplitRate uint64

	// HandsOff, 10 minutes, is how long an operator's transfer or cancellation is respected.
	HandsOff time.Duration
	// Backoff, 2 seconds, is the wait after an automatic operation's first failure.
	Backoff time.Duration
	// RiseAfter, an hour, is how long all nodes must have been able to run a newer cluster version
	// before it rises. Until then an operator can take a node back to its old build.
	RiseAfter time.Duration
}

func (b Balancing) withDefaults() Balancing {
	b.Limits.MoveCooldown = cmp.Or(b.Limits.MoveCooldown, 10*time.Second)
	b.Limits.SplitAfter = cmp.Or(b.Limits.SplitAfter, 30*time.Second)
	b.Limits.MergeAfter = cmp.Or(b.Limits.MergeAfter, 30*time.Second)
	b.RepairAfter = cmp.Or(b.RepairAfter, 5*time.Minute)
	b.SplitBytes = cmp.Or(b.SplitBytes, 256<<20)
	b.MergeBytes = cmp.Or(b.MergeBytes, 32<<20)
	b.SplitRate = cmp.Or(b.SplitRate, 50_000)
	b.HandsOff = cmp.Or(b.HandsOff, 10*time.Minute)
	b.Backoff = cmp.Or(b.Backoff, 2*time.Second)
	b.RiseAfter = cmp.Or(b.RiseAfter, time.Hour)
	return b
}

func valueOr[T any](set *T, otherwise T) T {
	if set != nil {
		return *set
	}
	return otherwise
}

// thresholds returns a space with the thresholds of row, which is nil for the controller's own. That
// and an FSM's have none, so the balancer neither splits nor merges them.
func (b *Balancing) thresholds(row *pb.SpaceRow) planner.Space {
	if row == nil || row.GetSpace().GetFsm() {
		return planner.Space{}
	}
	split := valueOr(row.SplitBytes, b.SplitBytes)
	merge := b.MergeBytes
	if row.SplitBytes != nil {
		merge = min(merge, split/mergeFraction)
	}
	return planner.Space{SplitBytes: split, MergeBytes: valueOr(row.MergeBytes, merge), SplitRate: valueOr(row.SplitRate, b.SplitRate)}
}

// SetSpace changes a space's settings. The balancer then works towards them.
func (c *Controller) SetSpace(req *sharddpb.SetSpaceRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planSetSpace, req)})
}

func planSetSpace(e *env, d *draft, req *sharddpb.SetSpaceRequest) (operation, *refusal.Error) {
	in, refused := e.layout.findSpace(req.GetName())
	if refused != nil {
		return operation{}, refused
	}
	row := proto.CloneOf(in.row)
	proto.Merge(row, &pb.SpaceRow{Replicas: req.GetReplicas(), SplitBytes: req.SplitBytes, MergeBytes: req.MergeBytes, SplitRate: req.SplitRate})
	row.WantedReplicas = cmp.Or(req.GetReplicas(), row.GetWantedReplicas())
	replicas, limits := int(row.GetReplicas()), e.settings.thresholds(row)
	switch {
	case req.Replicas != nil && req.GetReplicas() == 0:
		refused = refusal.New(refusal.Invalid, "a shard needs at least 1 replica")
	case in.FSM && (req.SplitBytes != nil || req.MergeBytes != nil || req.SplitRate != nil):
		refused = refusal.New(refusal.Invalid, "machine %q is an FSM, so the shards of space %q are never split or merged; only --replicas can be set", in.Machine, in.Name)
	case limits.SplitBytes == 0 && !in.FSM:
		refused = refusal.New(refusal.Invalid, "--split-bytes must be above zero; give a large size to put splits off")
	case limits.MergeBytes > limits.SplitBytes/2:
		refused = refusal.New(refusal.Invalid, "--merge-bytes (%d) must be at most half of --split-bytes (%d), or shards would split and merge in turn",
			limits.MergeBytes, limits.SplitBytes)
	case replicas > in.replicas:
		refused = e.checkNodes(in.Machine, replicas, e.newPlacement(in.Machine).size())
	default:
		refused = reduction{fmt.Sprintf("each shard of space %q", in.Name), in.replicas, replicas}.check(d, req.GetConfirm())
	}
	if refused != nil {
		return operation{}, refused
	}
	d.put(spaceRow(row))
	plan := fmt.Sprintf("set space %q to %s", in.Name, count(replicas, "replica"))
	if !in.FSM {
		plan += fmt.Sprintf(", to split past %s%s, and to merge under %s", sizeText(limits.SplitBytes), rateText(limits.SplitRate), sizeText(limits.MergeBytes))
	}
	return newOperation(kindSet, in.Space, 0, 1, plan).done(), nil
}

// balancerOn returns what row says of the balancer, or else the default.
func (b *Balancing) balancerOn(row *pb.BalancerRow) bool {
	if row == nil || row.On == nil {
		return !b.Off
	}
	return row.GetOn()
}

// repairDelay returns the wait for a repair that row gives, or else the default.
func (b *Balancing) repairDelay(row *pb.BalancerRow) time.Duration {
	if row == nil || row.RepairAfterMs == nil {
		return b.RepairAfter
	}
	return time.Duration(row.GetRepairAfterMs()) * time.Millisecond
}

// GetBalancer returns the balancer's settings. Only the controller's leader knows what it is doing.
func (c *Controller) GetBalancer() *sharddpb.GetBalancerResponse {
	on, activity := c.view.settings.balancerOn(c.layout.balancer), "known only to the controller's leader"
	if c.Serving() {
		activity = c.lead.balancer.activity(on)
	}
	return &sharddpb.GetBalancerResponse{On: on, RepairAfterMs: uint64(c.view.repairAfter().Milliseconds()), Activity: activity}
}

// SetBalancer changes the balancer's settings. Operations that it has already started run on.
func (c *Controller) SetBalancer(req *sharddpb.SetBalancerRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planSetBalancer, req)})
}

func planSetBalancer(e *env, d *draft, req *sharddpb.SetBalancerRequest) (operation, *refusal.Error) {
	if req.GetRepairAfterMs() > uint64(maxRepairAfter.Milliseconds()) {
		return operation{}, refusal.New(refusal.Invalid, "--repair-after is at most %v; turn the balancer off to stop repairs", maxRepairAfter)
	}
	row := &pb.BalancerRow{}
	proto.Merge(row, e.layout.balancer)
	proto.Merge(row, &pb.BalancerRow{On: req.On, RepairAfterMs: req.RepairAfterMs})
	d.put(&pb.Row{Kind: &pb.Row_Balancer{Balancer: row}})
	repairAfter := e.settings.repairDelay(row)
	plan := fmt.Sprintf("have the balancer off; when on, it repairs after %v", repairAfter)
	if e.settings.balancerOn(row) {
		plan = fmt.Sprintf("have the balancer on, and repair after %v", repairAfter)
	}
	return newOperation(kindSet, base.Space{}, 0, 1, plan).done(), nil
}

// Unpin lets the balancer move a shard again.
func (c *Controller) Unpin(req *sharddpb.UnpinRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), reply: reply, plan: planWith(planUnpin, req)})
}

func planUnpin(e *env, d *draft, req *sharddpb.UnpinRequest) (operation, *refusal.Error) {
	s, refused := e.layout.findShard(base.GroupID(req.GetShard()))
	if refused != nil {
		return operation{}, refused
	}
	if s.pinned {
		if refused := unpinning(e.view, s).check(d, req.GetConfirm()); refused != nil {
			return operation{}, refused
		}
		d.put(shardRow(s.Descriptor, marks{fixedStart: s.fixedStart}))
	}
	e.balancer.forgetChoices(s.Group)
	return newOperation(kindSet, s.Space, s.Group, 1, "unpin "+shardText(s)).done(), nil
}

// unpinning returns what the balancer will do to the number of a shard's replicas once it is unpinned.
func unpinning(v *view, s *shard) reduction {
	voters := len(s.Config.Voters)
	if op := v.layout.operations.holderOf(s.Group, s.Space.ID); op.kind() == kindMove {
		voters = max(voters, len(op.GetVoters()))
	}
	if s.Group == base.ControllerGroup {
		return reduction{shardText(s), voters, v.layout.votersWanted()}
	}
	return reduction{shardText(s), voters, v.dueReplicas(s.space)}
}
