package status

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// listedOperations is how many ended operations of each origin a listing shows. Older ones are
// found by ID.
const listedOperations = 50

// ListNodes lists the nodes that are not retired, by name.
func (r *Reporter) ListNodes() *sharddpb.ListNodesResponse {
	held := r.view.Holdings(r.view.LeaderOf)
	var nodes []*sharddpb.NodeStatus
	for _, node := range r.membersByName() {
		id := layout.IDOf(node)
		nodes = append(nodes, &sharddpb.NodeStatus{
			Node:     proto.CloneOf(node),
			Live:     r.view.Live(id),
			State:    r.nodeState(id, held[id]),
			Replicas: uint32(held[id].Replicas),
			Leaders:  uint32(held[id].Leaders),
		})
	}
	return &sharddpb.ListNodesResponse{Nodes: nodes}
}

func (r *Reporter) membersByName() []*sharddpb.Node {
	return slices.SortedFunc(slices.Values(r.layout.Members), func(a, b *sharddpb.Node) int {
		return cmp.Compare(a.GetName(), b.GetName())
	})
}

func (r *Reporter) nodeState(id base.NodeID, held observe.Holding) string {
	l := r.layout
	switch own := l.Shards[base.ControllerGroup]; {
	case !l.Draining(id):
		return "active"
	case l.Operations.Changing(id).Exists() || held.Leaders > 0:
		return "draining"
	case l.Drain(id) == pb.NodeRow_DRAIN_ALL && (held.Replicas > 0 || own.HeldBy(id)):
		return "draining"
	default:
		return "drained"
	}
}

// ListSpaces lists users' spaces, by name.
func (r *Reporter) ListSpaces() *sharddpb.ListSpacesResponse {
	list := &sharddpb.ListSpacesResponse{}
	for _, in := range r.layout.ShownSpaces() {
		limits := r.view.Settings.Thresholds(in.Row)
		status := &sharddpb.SpaceStatus{
			Space: wire.SpaceProto(in.Space), Replicas: uint32(in.Replicas), Shards: uint32(in.ShardCount()),
			SplitBytes: limits.SplitBytes, MergeBytes: limits.MergeBytes, SplitRate: limits.SplitRate,
			KeepChangesMs: uint64(in.Row.GetKeeping().GetKeepUs() / 1000),
		}
		for s := range in.From("") {
			status.Bytes += r.view.ReportOf(s).GetBytes()
			status.ChangeBytes += r.view.ReportOf(s).GetChangeBytes()
		}
		list.Spaces = append(list.Spaces, status)
	}
	return list
}

// ListShards lists users' shards, by space name and then by position.
func (r *Reporter) ListShards(req *sharddpb.ListShardsRequest) (*sharddpb.ListShardsResponse, *refusal.Error) {
	if refused := layout.CheckKey("the key", req.GetKey()); refused != nil {
		return nil, refused
	}
	spaces, refused := r.layout.FindSpaces(req.GetSpace())
	if refused != nil {
		return nil, refused
	}
	list := &sharddpb.ListShardsResponse{}
	for _, in := range spaces {
		var from base.Position
		if req.Key != nil {
			from = in.Position(string(req.GetKey()))
		}
		for s := range in.From(from) {
			list.Shards = append(list.Shards, r.shardStatus(s))
			if req.Key != nil {
				break
			}
		}
	}
	return list, nil
}

func (r *Reporter) shardStatus(s *layout.Shard) *sharddpb.ShardStatus {
	report := r.view.ReportOf(s)
	status := &sharddpb.ShardStatus{
		Id:       uint64(s.Group),
		Space:    wire.SpaceProto(s.Space),
		Start:    []byte(s.Span.Start),
		End:      []byte(s.Span.End),
		Epoch:    uint64(s.Epoch),
		Voters:   r.view.VoterNames(s),
		Learners: r.view.Names(layout.NodesOf(s.Config.Learners)),
		Term:     report.GetTerm(),
		Commit:   report.GetCommit(),
		Bytes:    report.GetBytes(),
		Pinned:   s.Pinned,
	}
	if leader := r.view.LeaderOf(s); leader != 0 {
		status.Leader = r.view.NodeName(leader)
		status.ReadsPerSecond, status.WritesPerSecond = report.GetReadsPerSecond(), report.GetWritesPerSecond()
		status.HotKey = slices.Clone(report.HotKey)
	}
	return status
}

// ListOperations returns one operation, or those that run and the latest that ended, oldest first.
func (r *Reporter) ListOperations(req *sharddpb.ListOperationsRequest) (*sharddpb.ListOperationsResponse, *refusal.Error) {
	table := &r.layout.Operations
	var ops []layout.Operation
	if id := base.OpID(req.GetId()); id != 0 {
		op, refused := r.layout.FindOperation(id)
		if refused != nil {
			return nil, refused
		}
		ops = []layout.Operation{op}
	} else {
		ops = slices.Clone(table.Running)
		for _, ended := range table.Ended {
			ops = append(ops, ended[max(0, len(ended)-listedOperations):]...)
		}
		slices.SortFunc(ops, layout.CompareOperations)
	}
	list := &sharddpb.ListOperationsResponse{}
	for _, op := range ops {
		list.Operations = append(list.Operations, r.operationStatus(op))
	}
	return list, nil
}

// ListMachines lists the machines that a node has or a space uses, by name.
func (r *Reporter) ListMachines() *sharddpb.ListMachinesResponse {
	l, byName := r.layout, map[string]*sharddpb.MachineStatus{}
	status := func(machine string) *sharddpb.MachineStatus {
		if byName[machine] == nil {
			byName[machine] = &sharddpb.MachineStatus{Name: machine, Version: uint32(l.InForce(machine))}
		}
		return byName[machine]
	}
	for _, node := range r.membersByName() {
		for _, machine := range node.GetMachines() {
			m := status(machine)
			m.Builds = append(m.Builds, &sharddpb.MachineStatus_Build{Node: node.GetName(), Version: uint32(layout.BuildVersion(node, machine))})
		}
	}
	for _, in := range l.UserSpaces() {
		m := status(in.Machine)
		m.Spaces, m.Shards = append(m.Spaces, in.Name), m.GetShards()+uint32(in.ShardCount())
		for s := range in.From("") {
			if report := r.view.ReportOf(s); report != nil && report.GetVersion() < m.GetVersion() {
				m.ShardsBehind++
			}
		}
	}
	list := &sharddpb.ListMachinesResponse{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list.Machines = append(list.Machines, byName[name])
	}
	return list
}

// ListBlueprints describes users' spaces for a backup, by name.
func (r *Reporter) ListBlueprints(req *sharddpb.ListBlueprintsRequest) (*sharddpb.ListBlueprintsResponse, *refusal.Error) {
	spaces, refused := r.layout.FindSpaces(req.GetSpace())
	if refused != nil {
		return nil, refused
	}
	list := &sharddpb.ListBlueprintsResponse{Cluster: r.view.ClusterID.String(), Cuts: r.layout.ClusterVersion() >= base.ClusterV2}
	for _, in := range spaces {
		row := proto.CloneOf(in.Row)
		b := &sharddpb.Blueprint{
			Space: row.GetSpace(), Replicas: uint32(in.WantedReplicas()),
			SplitBytes: row.SplitBytes, MergeBytes: row.MergeBytes, SplitRate: row.SplitRate,
			KeepChangesMs: uint64(row.GetKeeping().GetKeepUs() / 1000),
		}
		for s := range in.From("") {
			if s.Span.Start != "" {
				b.Boundaries = append(b.Boundaries, &sharddpb.Boundary{Position: []byte(s.Span.Start), Fixed: s.FixedStart})
			}
		}
		list.Blueprints = append(list.Blueprints, b)
	}
	return list, nil
}
