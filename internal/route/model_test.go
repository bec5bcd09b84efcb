package route

import (
	"maps"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// modelHorizon is short, so that records expire while their commands are still being retried.
const modelHorizon = 3 * time.Second

// modelShard keeps the shard's side of the exactly-once rules, with none of Raft. A command
// returns its argument, which names it.
type modelShard struct {
	base.Descriptor
	leader  base.NodeID
	records map[base.ClientID]*modelRecord
}

type modelRecord struct {
	lowWater base.Seq
	latest   base.Time
	replies  map[base.Seq]string
}

func (s *modelShard) route() *sharddpb.Route {
	return &sharddpb.Route{Shard: wire.DescriptorProto(s.Descriptor), Leader: uint64(s.leader)}
}

func (s *modelShard) split(at base.Position, group base.GroupID) *modelShard {
	s.Epoch++
	right := &modelShard{Descriptor: s.Descriptor, leader: s.leader, records: map[base.ClientID]*modelRecord{}}
	s.Span.End, right.Span.Start, right.Group = at, at, group
	for client, r := range s.records {
		right.records[client] = &modelRecord{lowWater: r.lowWater, latest: r.latest, replies: maps.Clone(r.replies)}
	}
	return right
}

// serve answers a parcel at node, and calls ran for each command that it runs.
func (s *modelShard) serve(a attempt, now base.Time, ran func(name string)) *sharddpb.Receipt {
	receipt := &sharddpb.Receipt{Id: a.Parcel.GetId()}
	if _, held := s.Config.On(a.Node); !held {
		receipt.Refusal = &sharddpb.Refusal{Code: refusal.WrongShard}
		return receipt
	}
	if a.Node != s.leader && a.Parcel.GetCommands() != nil {
		receipt.Refusal = &sharddpb.Refusal{Code: refusal.NotLeader, Leader: uint64(s.leader)}
		return receipt
	}
	horizon := now.Add(-modelHorizon)
	maps.DeleteFunc(s.records, func(_ base.ClientID, r *modelRecord) bool { return r.latest < horizon })
	for _, c := range a.calls {
		result := ok(string(c.Argument))
		switch {
		case !s.Span.Contains(s.Space.Position(string(c.Key))):
			result, receipt.Routes = wire.Result{Status: wire.WrongShard}, []*sharddpb.Route{s.route()}
		case a.Parcel.GetCommands() == nil:
		case c.Birth < horizon || c.Birth > now.Add(modelHorizon):
			result = wire.BirthRefusal(now)
		default:
			result = s.apply(a, c, ran)
		}
		receipt.Results = wire.AppendResult(receipt.Results, result)
	}
	return receipt
}

func (s *modelShard) apply(a attempt, c wire.Call, ran func(name string)) wire.Result {
	r := s.records[a.client]
	if r == nil {
		r = &modelRecord{replies: map[base.Seq]string{}}
		s.records[a.client] = r
	}
	r.lowWater, r.latest = max(r.lowWater, a.lowWater), max(r.latest, c.Birth)
	maps.DeleteFunc(r.replies, func(seq base.Seq, _ string) bool { return seq < r.lowWater })
	if c.Seq < r.lowWater {
		return wire.Result{Status: wire.Forgotten}
	}
	if _, repeat := r.replies[c.Seq]; !repeat {
		r.replies[c.Seq] = string(c.Argument)
		ran(string(c.Argument))
	}
	return ok(r.replies[c.Seq])
}

func routesOf(shards []*modelShard) []*sharddpb.Route {
	var routes []*sharddpb.Route
	for _, s := range shards {
		routes = append(routes, s.route())
	}
	return routes
}
