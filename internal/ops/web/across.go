package web

import (
	"context"
	"net/http"
	"strconv"

	"github.com/shardd/shardd/internal/ops/calllist"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (h *handler) transact(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r)
	if err != nil {
		return err
	}
	if err := checkHeaders(r.Header); err != nil {
		return err
	}
	request := new(sharddpb.TransactRequest)
	request.IdempotencyKey, err = idempotencyKey(r.Header)
	if err != nil {
		return err
	}
	body, release, err := h.readBody(w, r)
	if err != nil {
		return err
	}
	defer release()
	request.Calls, err = calllist.Parse(body)
	if err != nil {
		return invalid("%v", err)
	}

	ctx, cancel := p.begin(w, r)
	defer cancel()
	response, err := h.data.Transact(ctx, request)
	switch {
	case err != nil:
		return err
	case response.GetError() != nil:
		failed := failureOfMachine(response.GetError())
		failed.Index = new(response.GetIndex())
		return failed
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(calllist.Results(response), '\n'))
	return nil
}

// moreHeader says whether a list was cut short. The body stays the plain array that shardctl prints.
const moreHeader = "Shardd-More"

func (h *handler) messages(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r, "space")
	if err != nil {
		return err
	}
	if p.Has("space") {
		if err := checkName("a space", p.Get("space")); err != nil {
			return err
		}
	}
	return persist(h, w, r, p, func(ctx context.Context) ([]view.Message, error) {
		listed, err := h.admin.ListMessages(ctx, &sharddpb.ListMessagesRequest{Space: p.Get("space")})
		if err == nil {
			w.Header().Set(moreHeader, strconv.FormatBool(listed.GetMore()))
		}
		return view.List(listed.GetMessages(), view.OfMessage), err
	})
}
