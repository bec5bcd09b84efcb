package shardctl

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// listedOperations is how many ended operations of each origin a listing shows. Older ones are
// found by ID.
const listedOperations = 50

// ListNodes lists the nodes that are not retired, by name.
func (c *Controller) ListNodes() *sharddpb.ListNodesResponse {
	held := c.layout.holdings(c.leaderOf)
	var nodes []*sharddpb.NodeStatus
	for _, node := range c.layout.members {
		id := idOf(node)
		nodes = append(nodes, &sharddpb.NodeStatus{
			Node:     proto.CloneOf(node),
			Live:     c.host.Live(id),
			State:    c.nodeState(id, held[id]),
			Replicas: uint32(held[id].replicas),
			Leaders:  uint32(held[id].leaders),
		})
	}
	slices.SortFunc(nodes, func(a, b *sharddpb.NodeStatus) int { return cmp.Compare(a.GetNode().GetName(), b.GetNode().GetName()) })
	return &sharddpb.ListNodesResponse{Nodes: nodes}
}

func (c *Controller) nodeState(id base.NodeID, held holding) string {
	l := c.layout
	switch own := l.shards[base.ControllerGroup]; {
	case !l.draining(id):
		return "active"
	case l.operations.changing(id).exists() || held.leaders > 0:
		return "draining"
	case l.drain(id) == pb.NodeRow_DRAIN_ALL && (held.replicas > 0 || own.heldBy(id)):
		return "draining"
	default:
		return "drained"
	}
}

// ListSpaces lists users' spaces, by name.
func (c *Controller) ListSpaces() *sharddpb.ListSpacesResponse {
	list := &sharddpb.ListSpacesResponse{}
	for _, in := range c.layout.shownSpaces() {
		limits := c.thresholds(in.row)
		status := &sharddpb.SpaceStatus{
			Space: wire.SpaceProto(in.Space), Replicas: uint32(in.replicas), Shards: uint32(in.shards.Len()),
			SplitBytes: limits.SplitBytes, MergeBytes: limits.MergeBytes, SplitRate: limits.SplitRate,
		}
		for s := range in.from("") {
			status.Bytes += c.reportOf(s).GetBytes()
		}
		list.Spaces = append(list.Spaces, status)
	}
	return list
}

// ListShards lists users' shards, by space name and then by position.
func (c *Controller) ListShards(req *sharddpb.ListShardsRequest) (*sharddpb.ListShardsResponse, *refusal.Error) {
	if refused := checkKey("the key", req.GetKey()); refused != nil {
		return nil, refused
	}
	spaces, refused := c.findSpaces(req.GetSpace())
	if refused != nil {
		return nil, refused
	}
	list := &sharddpb.ListShardsResponse{}
	for _, in := range spaces {
		var from base.Position
		if req.Key != nil {
			from = in.Position(string(req.GetKey()))
		}
		for s := range in.from(from) {
			list.Shards = append(list.Shards, c.shardStatus(s))
			if req.Key != nil {
				break
			}
		}
	}
	return list, nil
}

func (c *Controller) shardStatus(s *shard) *sharddpb.ShardStatus {
	report := c.reportOf(s)
	status := &sharddpb.ShardStatus{
		Id:       uint64(s.Group),
		Space:    wire.SpaceProto(s.Space),
		Start:    []byte(s.Span.Start),
		End:      []byte(s.Span.End),
		Epoch:    uint64(s.Epoch),
		Voters:   c.voterNames(s),
		Learners: c.names(nodesOf(s.Config.Learners)),
		Term:     report.GetTerm(),
		Commit:   report.GetCommit(),
		Bytes:    report.GetBytes(),
		Pinned:   s.pinned,
	}
	if leader := c.leaderOf(s); leader != 0 {
		status.Leader = c.NodeName(leader)
		status.ReadsPerSecond, status.WritesPerSecond = report.GetReadsPerSecond(), report.GetWritesPerSecond()
		status.HotKey = slices.Clone(report.HotKey)
	}
	return status
}

// voterNames names the voters on both sides of a joint configuration.
func (c *Controller) voterNames(s *shard) []string {
	return c.names(nodesOf(slices.DeleteFunc(s.Config.Members(), func(m base.Member) bool { return !s.Config.Votes(m) })))
}

// ListOperations returns one operation, or those that run and the latest that ended, oldest first.
func (c *Controller) ListOperations(req *sharddpb.ListOperationsRequest) (*sharddpb.ListOperationsResponse, *refusal.Error) {
	table := &c.layout.operations
	var ops []operation
	if id := base.OpID(req.GetId()); id != 0 {
		op, refused := c.findOperation(id)
		if refused != nil {
			return nil, refused
		}
		ops = []operation{op}
	} else {
		ops = slices.Clone(table.running)
		for _, ended := range table.ended {
			ops = append(ops, ended[max(0, len(ended)-listedOperations):]...)
		}
		slices.SortFunc(ops, compareOperations)
	}
	list := &sharddpb.ListOperationsResponse{}
	for _, op := range ops {
		list.Operations = append(list.Operations, c.operationStatus(op))
	}
	return list, nil
}

// operationStatus adds an operation's progress, which is not worth a write, to what is recorded.
func (c *Controller) operationStatus(op operation) *sharddpb.Operation {
	status := proto.CloneOf(op.GetStatus())
	if c.lead != nil && op.running() {
		if r := c.lead.runs[op.id()]; r != nil {
			status.Step, status.StepsDone = r.step, uint32(r.done)
		}
	}
	return status
}
