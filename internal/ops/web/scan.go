package web

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// scanPage is the reply to a scan.
type scanPage struct {
	Rows []scanRow `json:"rows"`
	// Cursor is absent from the last page.
	Cursor string `json:"cursor,omitempty"`
}

// scanRow is a key and, if the scan has a query, either its result or its error.
type scanRow struct {
	Key       *string         `json:"key,omitempty"`
	KeyBase64 []byte          `json:"key_base64,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *failure        `json:"error,omitempty"`
}

// scan serves both the list of keys, whose path names no operation, and the scan that runs a query.
func (h *handler) scan(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r, "prefix", "after", "cursor", "limit", "read")
	if err != nil {
		return err
	}
	request, err := scanOf(r, p)
	if err != nil {
		return err
	}
	argument, release, err := h.readBody(w, r)
	if err != nil {
		return err
	}
	defer release()
	request.Json = string(argument)

	ctx, cancel := p.begin(w, r)
	defer cancel()
	response, err := h.data.Scan(ctx, request)
	if err != nil {
		return failedRead(err)
	}
	reply(w, http.StatusOK, scanPage{view.List(response.GetRows(), scanRowOf), response.GetCursor()})
	return nil
}

func scanOf(r *http.Request, p params) (_ *sharddpb.ScanRequest, err error) {
	request := &sharddpb.ScanRequest{Space: r.PathValue("space"), Operation: r.PathValue("op"), Prefix: []byte(p.Get("prefix"))}
	if err := checkName("a space", request.GetSpace()); err != nil {
		return nil, err
	}
	if err := checkName("an operation", request.GetOperation()); err != nil {
		return nil, err
	}
	if p.Has("after") {
		request.After = []byte(p.Get("after"))
	}
	if p.Has("limit") {
		limit, err := strconv.ParseUint(p.word("limit"), 10, 32)
		if err != nil || limit == 0 {
			return nil, invalid("the limit is %.32q, and must be a whole number of rows, from 1 up", p.Get("limit"))
		}
		request.Limit = uint32(limit)
	}
	request.Cursor = validText(p.Get("cursor"))
	request.Read, err = p.readMode()
	return request, err
}

func scanRowOf(found *sharddpb.ScanRow) scanRow {
	row := scanRow{Result: json.RawMessage(found.GetResponse().GetJson())}
	row.Key, row.KeyBase64 = view.TextOrBase64(found.GetKey())
	if failed := found.GetResponse().GetError(); failed != nil {
		row.Error = failureOfMachine(failed)
	} else if refused := found.GetRefusal(); refused != nil {
		row.Error = failureOf(&refusal.Error{Refusal: refused})
	}
	return row
}
