package view

import (
	"time"

	sharddpb "github.com/shardd/shardd/proto"
)

// Bar is a call that may not run, because it crashed or hung a node.
type Bar struct {
	ID        uint64    `json:"id"`
	Space     string    `json:"space"`
	Operation string    `json:"operation"`
	Timer     bool      `json:"timer"`
	Key       *string   `json:"key,omitempty"`
	KeyBase64 []byte    `json:"key_base64,omitempty"`
	EveryKey  bool      `json:"every_key"`
	Node      string    `json:"node"`
	Cause     string    `json:"cause"`
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	Shard     uint64    `json:"shard,omitempty"`
	Entry     uint64    `json:"entry,omitempty"`
}

// OfBar returns the view of b.
func OfBar(b *sharddpb.Bar) Bar {
	v := Bar{
		ID: b.GetId(), Space: b.GetSpace(), Operation: b.GetOperation(), Timer: b.GetTimer(), EveryKey: b.GetEveryKey(),
		Node: b.GetNode(), Cause: b.GetCause(), Since: moment(b.GetSince()), Until: moment(b.GetUntil()),
		Shard: b.GetShard(), Entry: b.GetEntry(),
	}
	v.Key, v.KeyBase64 = TextOrBase64(b.GetKey())
	return v
}
