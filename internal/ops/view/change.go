package view

import (
	"cmp"
	"encoding/json"
	"time"

	sharddpb "github.com/shardd/shardd/proto"
)

// Change is what one command, timer, message or transaction did to a key.
type Change struct {
	Key       *string   `json:"key,omitempty"`
	KeyBase64 []byte    `json:"key_base64,omitempty"`
	Revision  uint64    `json:"revision"`
	Time      time.Time `json:"time"`
	// Operation is empty in a snapshot.
	Operation string          `json:"operation"`
	Set       json.RawMessage `json:"set"`
	Unset     json.RawMessage `json:"unset"`
	Deleted   bool            `json:"deleted"`
	// Cleared is set if all the key's earlier fields went before Set was written.
	Cleared bool `json:"cleared,omitempty"`
}

// Cursor is a place in a feed. A reader that starts there gets the changes that followed it.
type Cursor struct {
	Cursor string `json:"cursor"`
}

// OfChange returns the view of c.
func OfChange(c *sharddpb.Change) Change {
	v := Change{
		Revision: c.GetRevision(), Time: moment(c.GetTime()), Operation: c.GetOperation(), Deleted: c.GetDeleted(), Cleared: c.GetCleared(),
		Set: json.RawMessage(cmp.Or(c.GetSetJson(), "{}")), Unset: json.RawMessage(cmp.Or(c.GetUnsetJson(), "{}")),
	}
	v.Key, v.KeyBase64 = TextOrBase64(c.GetKey())
	return v
}
