package machinetest

import (
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Message is a message that an operator would be shown.
type Message struct {
	// Failed is set if its handler has failed and it had no OnError command. Otherwise it is overdue, as it is after five
	// seconds or so, and is still being tried.
	Failed bool
	// FromSpace and FromKey are its sender.
	FromSpace, FromKey string
	// ToSpace, ToKey and Operation are what it calls.
	ToSpace, ToKey, Operation string
	// Why is its error, or what holds it up.
	Why string
}

// stuckMessages lists those that one space keeps. It calls page to carry out each request.
func stuckMessages(space string, page func(*route.Request) error) (found []Message, _ error) {
	request := route.Request{Kind: route.Page, Space: space, Operation: wire.OpMessages, Scan: new(route.Scan)}
	for !request.Scan.Done {
		if err := page(&request); err != nil {
			return nil, err
		}
		for _, row := range request.Scan.Rows {
			var m sharddpb.StuckMessage
			if err := m.UnmarshalVT(row.Result); err != nil {
				return nil, err
			}
			found = append(found, Message{
				Failed: m.GetFailed(), FromSpace: m.GetFromSpace(), FromKey: string(m.GetFromKey()),
				ToSpace: m.GetToSpace(), ToKey: string(m.GetToKey()), Operation: m.GetOperation(), Why: m.GetWhy(),
			})
		}
	}
	return found, nil
}
