// Package calllist is the JSON form of a transaction's calls and results, which HTTP and shardctl share.
package calllist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/strictjson"
	sharddpb "github.com/shardd/shardd/proto"
)

// MaxBytes bounds a list's text.
const MaxBytes = base.MaxMessageBytes / 2

// ErrNoArray refuses a text that does not even begin as a list.
var ErrNoArray = errors.New(`a transaction is a JSON array of calls, such as [{"space": "accounts", "key": "alice", "op": "deposit", "arg": 50}]`)

type call struct {
	Space string `json:"space"`
	// A key that is not UTF-8 is given in base64 instead.
	Key            *string         `json:"key"`
	KeyBase64      []byte          `json:"key_base64"`
	Op             string          `json:"op"`
	Arg            json.RawMessage `json:"arg"`
	IdempotencyKey string          `json:"idempotency_key"`
}

// Parse reads a list of calls.
func Parse(text []byte) ([]*sharddpb.CallRequest, error) {
	text = bytes.TrimSpace(strictjson.TrimMark(text))
	if !bytes.HasPrefix(text, []byte("[")) {
		return nil, ErrNoArray
	}
	var items []json.RawMessage
	if err := errors.Join(strictjson.Check(text), json.Unmarshal(text, &items)); err != nil {
		why, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("the calls cannot be read: %s", why)
	}
	if len(items) > base.MaxTransactionKeys {
		return nil, fmt.Errorf("the transaction has %d calls, and the limit is %d", len(items), base.MaxTransactionKeys)
	}
	calls, shape := make([]*sharddpb.CallRequest, len(items)), strictjson.FormOf[call]()
	for i, item := range items {
		c, _, err := shape.Read(item)
		if err == nil {
			calls[i], err = c.request()
		}
		if err != nil {
			return nil, fmt.Errorf("call %d: %w", i, err)
		}
	}
	return calls, nil
}

func (c call) request() (*sharddpb.CallRequest, error) {
	request := &sharddpb.CallRequest{Space: c.Space, Key: c.KeyBase64, Operation: c.Op, IdempotencyKey: c.IdempotencyKey}
	switch {
	case c.Space == "" || c.Op == "" || c.Key == nil && c.KeyBase64 == nil:
		return nil, errors.New(`it needs a "space", a "key" and an "op"`)
	case c.Key != nil && c.KeyBase64 != nil:
		return nil, errors.New(`it has both "key" and "key_base64": give one`)
	case c.Key != nil:
		request.Key = []byte(*c.Key)
	}
	if len(c.Arg) > 0 {
		request.Argument = &sharddpb.CallRequest_Json{Json: string(c.Arg)}
	}
	return request, nil
}

// Results returns the array of a committed transaction's results.
func Results(response *sharddpb.TransactResponse) []byte {
	results := make([]string, len(response.GetResults()))
	for i, result := range response.GetResults() {
		results[i] = result.GetJson()
	}
	return []byte("[" + strings.Join(results, ",") + "]")
}
