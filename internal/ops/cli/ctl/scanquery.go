package ctl

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

// resultView is a key with its query's result, or else its error.
type resultView struct {
	Key       *string         `json:"key,omitempty"`
	KeyBase64 []byte          `json:"key_base64,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     string          `json:"error,omitempty"`
}

func viewResult(row *sharddpb.ScanRow) resultView {
	v := resultView{Result: json.RawMessage(row.GetResponse().GetJson()), Error: row.GetRefusal().GetMessage()}
	v.Key, v.KeyBase64 = view.TextOrBase64(row.GetKey())
	if failed := row.GetResponse().GetError(); failed.GetPanicked() {
		v.Error = "the handler panicked: " + failed.GetMessage()
	} else if failed != nil {
		v.Error = failed.GetMessage()
	}
	return v
}

// runScanQuery completes a request from the arguments of 'scan', and runs it.
func (g *globals) runScanQuery(cmd *cobra.Command, args []string, request *sharddpb.ScanRequest, limit int) error {
	switch err := checkText(args[0], request.GetOperation()); {
	case err != nil:
		return err
	case request.GetOperation() == "":
		return cli.Usagef("--query is empty: name a query, or leave it out to list the keys")
	case g.node != "":
		return cli.Usagef("--query cannot be kept to one node's replicas: leave out --node")
	}
	request.Space = args[0]
	if len(args) > 1 {
		argument, err := readJSON(cmd, args[1])
		if err != nil {
			return err
		}
		request.Json = string(argument)
	}
	return g.runLong(cmd, func(ctx context.Context, s *session) error { return s.scanQuery(ctx, request, limit) })
}

// scanQuery prints a query's result for up to limit keys. A key for which it fails is printed with its error.
func (s *session) scanQuery(ctx context.Context, request *sharddpb.ScanRequest, limit int) error {
	t, failures := newTable(s.stdout, "KEY RESULT"), 0
	for more := true; more; more = request.GetCursor() != "" && limit > 0 {
		request.Limit = uint32(min(limit, maxBlockRows))
		asking, cancel := s.request(ctx)
		page, err := askData(asking, s, sharddpb.DataClient.Scan, request)
		cancel()
		if err != nil {
			return s.callFailure(ctx, cannot(err, "scan space %q", request.GetSpace()), request.GetSpace())
		}
		for _, row := range page.GetRows() {
			v := viewResult(row)
			shown := string(v.Result)
			if len(v.Result) == 0 {
				shown = fmt.Sprintf("error: %s", v.Error)
				failures++
			}
			if s.json {
				_ = view.Write(t.out, v) // A write's error comes from flush.
			} else {
				t.add(cli.Literal(string(row.GetKey())), shown)
			}
		}
		if err := t.flush(); err != nil {
			return err
		}
		request.Cursor, request.After, limit = page.GetCursor(), nil, limit-len(page.GetRows())
	}
	if failures > 0 {
		return cli.Exitf(cli.Declined, "%q failed for %s, whose lines have the error", request.GetOperation(), cli.Count(failures, "key"))
	}
	return nil
}
