package web

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (h *handler) describe(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r)
	if err != nil {
		return err
	}
	if err := checkName("a machine", r.PathValue("machine")); err != nil {
		return err
	}
	ctx, cancel := p.begin(w, r)
	defer cancel()
	described, err := h.data.Describe(ctx, &sharddpb.DescribeRequest{Machine: r.PathValue("machine")})
	if err != nil {
		return failedRead(err)
	}
	reply(w, http.StatusOK, json.RawMessage(described.GetJson()))
	return nil
}

func (h *handler) inspect(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r, "key", "after", "limit")
	if err != nil {
		return err
	}
	request := &sharddpb.InspectRequest{Space: r.PathValue("space"), Key: []byte(p.Get("key")), After: p.Get("after")}
	if err := checkName("a space", request.GetSpace()); err != nil {
		return err
	}
	if !p.Has("key") {
		return invalid("the request names no key: add ?key=KEY to the URL")
	}
	if p.Has("limit") {
		limit, err := strconv.ParseUint(p.word("limit"), 10, 32)
		if err != nil || limit == 0 {
			return invalid("the limit is %.64q, and must be a whole number from 1", p.Get("limit"))
		}
		request.Limit = uint32(limit)
	}
	ctx, cancel := p.begin(w, r)
	defer cancel()
	found, err := h.data.Inspect(ctx, request)
	if err != nil {
		return failedRead(err)
	}
	reply(w, http.StatusOK, view.OfInspection(found))
	return nil
}
