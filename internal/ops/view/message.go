package view

import (
	"time"

	sharddpb "github.com/shardd/shardd/proto"
)

// Message is a message between keys that is overdue or has failed.
type Message struct {
	ID string `json:"id"`
	// State is "overdue" or "failed".
	State     string    `json:"state"`
	From      Key       `json:"from"`
	To        Key       `json:"to"`
	Operation string    `json:"operation"`
	Since     time.Time `json:"since"`
	Why       string    `json:"why"`
}

// Key is a key of some space. It is in base64 if it is not UTF-8.
type Key struct {
	Space     string  `json:"space"`
	Key       *string `json:"key,omitempty"`
	KeyBase64 []byte  `json:"key_base64,omitempty"`
}

// OfKey returns the view of a key.
func OfKey(space string, key []byte) Key {
	v := Key{Space: space}
	v.Key, v.KeyBase64 = TextOrBase64(key)
	return v
}

// String joins the space and the key's own bytes.
func (k Key) String() string {
	if k.Key != nil {
		return k.Space + "/" + *k.Key
	}
	return k.Space + "/" + string(k.KeyBase64)
}

// OfMessage returns the view of a message.
func OfMessage(m *sharddpb.StuckMessage) Message {
	v := Message{
		ID: m.GetId(), State: "overdue", From: OfKey(m.GetFromSpace(), m.GetFromKey()), To: OfKey(m.GetToSpace(), m.GetToKey()),
		Operation: m.GetOperation(), Since: moment(m.GetSince()), Why: m.GetWhy(),
	}
	if m.GetFailed() {
		v.State = "failed"
	}
	return v
}
