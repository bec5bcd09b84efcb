package wire

import (
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// DescriptorProto returns d's protobuf form.
func DescriptorProto(d base.Descriptor) *sharddpb.Descriptor {
	return &sharddpb.Descriptor{
		Shard:  uint64(d.Group),
		Space:  SpaceProto(d.Space),
		Start:  []byte(d.Span.Start),
		End:    []byte(d.Span.End),
		Epoch:  uint64(d.Epoch),
		Config: ConfigProto(d.Config),

		Generation: uint64(d.Generation),
	}
}

// DescriptorOf is the inverse of DescriptorProto.
func DescriptorOf(p *sharddpb.Descriptor) base.Descriptor {
	return base.Descriptor{
		Group:  base.GroupID(p.GetShard()),
		Space:  SpaceOf(p.GetSpace()),
		Span:   base.Span{Start: base.Position(p.GetStart()), End: base.Position(p.GetEnd())},
		Epoch:  base.Epoch(p.GetEpoch()),
		Config: ConfigOf(p.GetConfig()),

		Generation: base.Generation(p.GetGeneration()),
	}
}

// SpaceProto returns s's protobuf form.
func SpaceProto(s base.Space) *sharddpb.Space {
	return &sharddpb.Space{Id: uint64(s.ID), Name: s.Name, Machine: s.Machine, Hashed: s.Hashed, Fsm: s.FSM}
}

// SpaceOf is the inverse of SpaceProto.
func SpaceOf(p *sharddpb.Space) base.Space {
	return base.Space{ID: base.SpaceID(p.GetId()), Name: p.GetName(), Machine: p.GetMachine(), Hashed: p.GetHashed(), FSM: p.GetFsm()}
}

// ConfigProto returns c's protobuf form.
func ConfigProto(c base.Config) *sharddpb.Config {
	return &sharddpb.Config{
		Index:       uint64(c.Index),
		Voters:      convert(c.Voters, MemberProto),
		Outgoing:    convert(c.Outgoing, MemberProto),
		Learners:    convert(c.Learners, MemberProto),
		NextReplica: uint64(c.NextReplica),
	}
}

// ConfigOf is the inverse of ConfigProto.
func ConfigOf(p *sharddpb.Config) base.Config {
	return base.Config{
		Index:       base.Index(p.GetIndex()),
		Voters:      convert(p.GetVoters(), MemberOf),
		Outgoing:    convert(p.GetOutgoing(), MemberOf),
		Learners:    convert(p.GetLearners(), MemberOf),
		NextReplica: base.ReplicaID(p.GetNextReplica()),
	}
}

// MemberProto returns m's protobuf form.
func MemberProto(m base.Member) *sharddpb.Member {
	return &sharddpb.Member{Node: uint64(m.Node), Replica: uint64(m.Replica)}
}

// MemberOf is the inverse of MemberProto.
func MemberOf(p *sharddpb.Member) base.Member {
	return base.Member{Node: base.NodeID(p.GetNode()), Replica: base.ReplicaID(p.GetReplica())}
}

func convert[From, To any](from []From, f func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = f(v)
	}
	return to
}
