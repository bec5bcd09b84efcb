package node

import (
	"testing"

	"google.golang.org/grpc/metadata"

	sharddpb "github.com/shardd/shardd/proto"
)

func TestAnArgumentThatWouldBeMisreadIsNotLogged(t *testing.T) {
	c := running(t, 1)
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "lock", Machine: "lock"})
	data := sharddpb.NewDataClient(c.raw(0))
	encoded := func(argument string) *sharddpb.CallRequest {
		request := jsonCall("lock", "l", "acquire", "")
		request.Argument = &sharddpb.CallRequest_Encoded{Encoded: []byte(argument)}
		return request
	}
	for text, cause := range map[string]string{
		`{"ttl":"1s","TTL":"1h"}`: "given twice",
		`{"ttl":"1M"}`:            "ambiguous",
		`{"ttl":"1s",}`:           "trailing comma",
		`null`:                    "cannot be null",
	} {
		_, err := data.Call(c.ctx, jsonCall("lock", "l", "acquire", text))
		wantError(t, err, cause)
		_, err = data.Call(c.ctx, encoded(text))
		wantError(t, err, cause)
	}
	_, err := c.dial(0).Space("kv").CallJSON(c.ctx, "k", "put", []byte("\xff\xfe\"\x00\"\x00"))
	wantError(t, err, "UTF-16")
	_, err = data.Call(metadata.AppendToOutgoingContext(c.ctx, "idempotency-key", "a"), encoded(`{"ttl":"1h"}`))
	wantError(t, err, "idempotency_key")

	if response := must(data.Call(c.ctx, encoded(`{"ttl":"1d"}`)))(t); response.GetError() != nil {
		t.Errorf("the lock was not free for a day: %v", response)
	}
}
