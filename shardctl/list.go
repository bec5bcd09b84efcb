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
func (r *reporter) ListNodes() *sharddpb.ListNodesResponse {
	held := r.view.holdings(r.view.leaderOf)
	var nodes []*sharddpb.NodeStatus
	for _, node := range r.layout.members {
		id := idOf(node)
		nodes = append(nodes, &sharddpb.NodeStatus{
			Node:     proto.CloneOf(node),
			Live:     r.view.Live(id),
			State:    r.nodeState(id, held[id]),
			Replicas: uint32(held[id].replicas),
			Leaders:  uint32(held[id].leaders),
		})
	}
	slices.SortFunc(nodes, func(a, b *sharddpb.NodeStatus) int { return cmp.Compare(a.GetNode().GetName(), b.GetNode().GetName()) })
	return &sharddpb.ListNodesResponse{Nodes: nodes}
}

func (r *reporter) nodeState(id base.NodeID, held holding) string {
	l := r.layout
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
func (r *reporter) ListSpaces() *sharddpb.ListSpacesResponse {
	list := &sharddpb.ListSpacesResponse{}
	for _, in := range r.layout.shownSpaces() {
		limits := r.view.settings.thresholds(in.row)
		status := &sharddpb.SpaceStatus{
			Space: wire.SpaceProto(in.Space), Replicas: uint32(in.replicas), Shards: uint32(in.shardCount()),
			SplitBytes: limits.SplitBytes, MergeBytes: limits.MergeBytes, SplitRate: limits.SplitRate,
		}
		for s := range in.from("") {
			status.Bytes += r.view.reportOf(s).GetBytes()
		}
		list.Spaces = append(list.Spaces, status)
	}
	return list
}

// ListShards lists users' shards, by space name and then by position.
func (r *reporter) ListShards(req *sharddpb.ListShardsRequest) (*sharddpb.ListShardsResponse, *refusal.Error) {
	if refused := checkKey("the key", req.GetKey()); refused != nil {
		return nil, refused
	}
	spaces, refused := r.layout.findSpaces(req.GetSpace())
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
			list.Shards = append(list.Shards, r.shardStatus(s))
			if req.Key != nil {
				break
			}
		}
	}
	return list, nil
}

func (r *reporter) shardStatus(s *shard) *sharddpb.ShardStatus {
	report := r.view.reportOf(s)
	status := &sharddpb.ShardStatus{
		Id:       uint64(s.Group),
		Space:    wire.SpaceProto(s.Space),
		Start:    []byte(s.Span.Start),
		End:      []byte(s.Span.End),
		Epoch:    uint64(s.Epoch),
		Voters:   r.view.voterNames(s),
		Learners: r.view.names(nodesOf(s.Config.Learners)),
		Term:     report.GetTerm(),
		Commit:   report.GetCommit(),
		Bytes:    report.GetBytes(),
		Pinned:   s.pinned,
	}
	if leader := r.view.leaderOf(s); leader != 0 {
		status.Leader = r.view.nodeName(leader)
		status.ReadsPerSecond, status.WritesPerSecond = report.GetReadsPerSecond(), report.GetWritesPerSecond()
		status.HotKey = slices.Clone(report.HotKey)
	}
	return status
}

// voterNames names the voters on both sides of a joint configuration.
func (v *view) voterNames(s *shard) []string {
	return v.names(nodesOf(slices.DeleteFunc(s.Config.Members(), func(m base.Member) bool { return !s.Config.Votes(m) })))
}

// ListOperations returns one operation, or those that run and the latest that ended, oldest first.
func (r *reporter) ListOperations(req *sharddpb.ListOperationsRequest) (*sharddpb.ListOperationsResponse, *refusal.Error) {
	table := &r.layout.operations
	var ops []operation
	if id := base.OpID(req.GetId()); id != 0 {
		op, refused := r.layout.findOperation(id)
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
		list.Operations = append(list.Operations, r.operationStatus(op))
	}
	return list, nil
}
