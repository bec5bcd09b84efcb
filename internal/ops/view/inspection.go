package view

import (
	"encoding/json"
	"time"

	sharddpb "github.com/shardd/shardd/proto"
)

// Inspection is what is stored at one key. The key is in base64 if it is not UTF-8.
type Inspection struct {
	Key       *string `json:"key,omitempty"`
	KeyBase64 []byte  `json:"key_base64,omitempty"`
	// Revision is zero if the key has no fields.
	Revision uint64          `json:"revision"`
	Fields   json.RawMessage `json:"fields"`
	// Next asks for the next page of fields, if there is one.
	Next string `json:"next,omitempty"`
	// Timers has when each is due, and IdempotencyKeys when each is forgotten.
	Timers          map[string]time.Time `json:"timers"`
	IdempotencyKeys map[string]time.Time `json:"idempotency_keys"`
	Lock            *KeyLock             `json:"lock"`
	Outbox          []KeptMessage        `json:"outbox"`
	// Abridged is set if some idempotency keys or messages are left out.
	Abridged bool `json:"abridged,omitempty"`
}

// KeyLock is a transaction's hold on a key.
type KeyLock struct {
	Transaction string    `json:"transaction"`
	Since       time.Time `json:"since"`
	// Writes is set if it has changes waiting, which the fields do not show.
	Writes bool `json:"writes"`
}

// KeptMessage is a message that is kept at a key.
type KeptMessage struct {
	ID string `json:"id,omitempty"`
	// State is "waiting", "delayed" or "failed", and Time is when it was sent, is due, or failed.
	State     string    `json:"state"`
	Time      time.Time `json:"time"`
	To        Key       `json:"to"`
	Operation string    `json:"operation"`
	Why       string    `json:"why,omitempty"`
}

// OfInspection returns the view of a key.
func OfInspection(r *sharddpb.InspectResponse) Inspection {
	v := Inspection{
		Revision: r.GetRevision(), Fields: json.RawMessage(r.GetFieldsJson()), Next: r.GetNext(),
		Timers: timesByName(r.GetTimers()), IdempotencyKeys: timesByName(r.GetIdempotencyKeys()),
		Outbox: List(r.GetOutbox(), ofKeptMessage), Abridged: r.GetAbridged(),
	}
	v.Key, v.KeyBase64 = TextOrBase64(r.GetKey())
	if l := r.GetLock(); l != nil {
		v.Lock = &KeyLock{Transaction: l.GetTransaction(), Since: moment(l.GetSince()), Writes: l.GetWrites()}
	}
	return v
}

func timesByName(all []*sharddpb.InspectResponse_Timed) map[string]time.Time {
	times := map[string]time.Time{}
	for _, timed := range all {
		times[timed.GetName()] = moment(timed.GetTime())
	}
	return times
}

func ofKeptMessage(m *sharddpb.InspectResponse_Message) KeptMessage {
	return KeptMessage{
		ID: m.GetId(), State: m.GetState(), Time: moment(m.GetTime()), To: OfKey(m.GetToSpace(), m.GetToKey()),
		Operation: m.GetOperation(), Why: m.GetWhy(),
	}
}
