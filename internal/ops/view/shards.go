package view

import (
	"encoding/hex"

	sharddpb "github.com/shardd/shardd/proto"
)

// Shard is one shard. A hashed space's bounds are in hex.
type Shard struct {
	ID              uint64   `json:"id"`
	Space           string   `json:"space"`
	Start           *string  `json:"start,omitempty"`
	StartBase64     []byte   `json:"start_base64,omitempty"`
	End             *string  `json:"end,omitempty"`
	EndBase64       []byte   `json:"end_base64,omitempty"`
	Epoch           uint64   `json:"epoch"`
	Leader          string   `json:"leader"`
	Voters          []string `json:"voters"`
	Learners        []string `json:"learners"`
	Term            uint64   `json:"term"`
	Commit          uint64   `json:"commit"`
	Bytes           uint64   `json:"bytes"`
	ReadsPerSecond  float64  `json:"reads_per_second"`
	WritesPerSecond float64  `json:"writes_per_second"`
	Pinned          bool     `json:"pinned"`
	HotKey          *string  `json:"hot_key,omitempty"`
	HotKeyBase64    []byte   `json:"hot_key_base64,omitempty"`
}

// OfShard returns the view of s.
func OfShard(s *sharddpb.ShardStatus) Shard {
	v := Shard{
		ID: s.GetId(), Space: s.GetSpace().GetName(), Epoch: s.GetEpoch(), Leader: s.GetLeader(),
		Voters: neverNull(s.GetVoters()), Learners: neverNull(s.GetLearners()),
		Term: s.GetTerm(), Commit: s.GetCommit(), Bytes: s.GetBytes(), Pinned: s.GetPinned(),
		ReadsPerSecond: s.GetReadsPerSecond(), WritesPerSecond: s.GetWritesPerSecond(),
	}
	start, end := s.GetStart(), s.GetEnd()
	if s.GetSpace().GetHashed() {
		start, end = hex.AppendEncode(nil, start), hex.AppendEncode(nil, end)
	}
	v.Start, v.StartBase64 = TextOrBase64(start)
	v.End, v.EndBase64 = TextOrBase64(end)
	if s.HotKey != nil {
		v.HotKey, v.HotKeyBase64 = TextOrBase64(s.GetHotKey())
	}
	return v
}

// Replica is one replica of a shard, as its own node reports it.
type Replica struct {
	Node    string `json:"node"`
	Replica uint64 `json:"replica"`
	Role    string `json:"role"`
	Term    uint64 `json:"term"`
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Commit  uint64 `json:"commit"`
	Applied uint64 `json:"applied"`
	Problem string `json:"problem"`
}

// OfReplica returns the view of r.
func OfReplica(r *sharddpb.ReplicaStatus) Replica {
	return Replica{
		Node: r.GetNode(), Replica: r.GetReplica(), Role: r.GetRole(), Term: r.GetTerm(), First: r.GetFirst(),
		Last: r.GetLast(), Commit: r.GetCommit(), Applied: r.GetApplied(), Problem: r.GetProblem(),
	}
}
