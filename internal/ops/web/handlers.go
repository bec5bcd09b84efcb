package web

import (
	"context"
	"net/http"

	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (h *handler) callStats(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) (view.Calls, error) {
		list, err := h.admin.ListCallStats(ctx, &sharddpb.ListCallStatsRequest{Local: local})
		return view.OfCalls(list), err
	})
}

func (h *handler) barred(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) ([]view.Bar, error) {
		list, err := h.admin.ListBars(ctx, &sharddpb.ListBarsRequest{Local: local})
		return view.List(list.GetBars(), view.OfBar), err
	})
}
