package web

import (
	"io"
	"net/http"

	"github.com/shardd/shardd/internal/refusal"
)

func (h *handler) alive(w http.ResponseWriter, _ *http.Request) error { return sayOK(w) }

func (h *handler) ready(w http.ResponseWriter, r *http.Request) error {
	if h.Running.Err() != nil {
		return refusal.New(refusal.Unavailable, "the node is shutting down")
	}
	if err := h.Ready(r.Context()); err != nil {
		return err
	}
	return sayOK(w)
}

func sayOK(w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok\n")
	return nil
}

func (h *handler) metrics(w http.ResponseWriter, r *http.Request) error {
	h.Metrics.ServeHTTP(w, r)
	return nil
}
