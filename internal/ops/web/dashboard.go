package web

import (
	"embed"
	"net/http"
	"path"

	"github.com/shardd/shardd/internal/refusal"
)

//go:embed dashboard
var dashboard embed.FS

func (h *handler) page(w http.ResponseWriter, r *http.Request) error {
	return h.file(w, r, "index.html")
}

func (h *handler) asset(w http.ResponseWriter, r *http.Request) error {
	return h.file(w, r, r.PathValue("file"))
}

func (h *handler) file(w http.ResponseWriter, r *http.Request, name string) error {
	content, err := dashboard.ReadFile("dashboard/" + name)
	if err != nil {
		return refusal.New(refusal.NotFound, "there is no file %.256q: the dashboard is at /", r.URL.Path)
	}
	// Package mime lets the host's own tables override these, and a browser runs no mistyped script.
	w.Header().Set("Content-Type", map[string]string{
		".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml",
	}[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content)
	return nil
}
