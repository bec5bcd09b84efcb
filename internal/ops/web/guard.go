package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/tracecontext"
)

// contentPolicy allows the dashboard its own files and API, and no way to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// challenge goes with every 401, as HTTP demands. No registered scheme stands for a client certificate.
const challenge = `ClientCertificate realm="shardd"`

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	h.mux.ServeHTTP(w, r)
}

// guarded serves a route to the requests that may have it.
func (h *handler) guarded(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if parents := r.Header.Values("Traceparent"); len(parents) > 0 {
			r = r.WithContext(tracecontext.With(r.Context(), tracecontext.Parse(parents, r.Header.Values("Tracestate"))))
		}
		caller, err := h.admit(route, r)
		if err == nil {
			err = route.serve(w, r.WithContext(certs.WithCaller(r.Context(), certs.Caller{Identity: caller})))
		}
		if err != nil {
			f := failureOf(err)
			if f.status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", challenge)
			}
			reply(w, f.status, f)
		}
	}
}

// admit returns the identity with which r is served.
func (h *handler) admit(route route, r *http.Request) (certs.Identity, error) {
	var nobody certs.Identity
	if host := (&url.URL{Host: r.Host}).Hostname(); h.Certs == nil && !h.ownHost(host) {
		return nobody, refusal.New(refusal.Denied,
			"without TLS the node answers only to its own names, and %.256q is not one: use its IP address, or give it that name in --http-hosts, or give it --certs", host)
	}
	if h.crossSite(r) {
		return nobody, refusal.New(refusal.Denied, "the request comes from a page of another site: call the node from a server, not from a browser")
	}
	switch {
	case route.open:
		return nobody, nil
	case route.needs == 0:
		return nobody, refusal.New(refusal.Denied, "no rule allows %s", route.pattern)
	case h.Certs == nil:
		return nobody, nil
	}
	caller, err := h.Certs.Identify(r.TLS)
	if err != nil {
		return nobody, refusal.New(refusal.Unauthenticated, "the node refuses the connection: %v", err)
	}
	if err := route.allows(caller, r); err != nil {
		return nobody, refusal.New(refusal.Denied, "%v", err)
	}
	return caller, nil
}

// allows returns an error unless the holder of a certificate may have the route.
func (route route) allows(holder certs.Identity, r *http.Request) error {
	switch space := r.PathValue("space"); {
	case !route.limited:
		return holder.Require(route.needs, route.pattern)
	case space != "":
		return holder.RequireIn(space, route.needs, route.pattern)
	default:
		return holder.RequireSomewhere(route.needs, route.pattern)
	}
}

// ownHost keeps out a page whose own name has been made to resolve to this node, and which the
// browser therefore takes for the same site. That cannot be done with an IP address, nor under TLS.
// No browser leaves the host out.
func (h *handler) ownHost(host string) bool {
	_, err := netip.ParseAddr(host)
	same := func(own string) bool {
		return strings.EqualFold(strings.TrimSuffix(own, "."), strings.TrimSuffix(host, "."))
	}
	return err == nil || host == "" || same("localhost") || slices.ContainsFunc(h.Hosts, same)
}

// crossSite reports whether a page of another origin made r, other than by a link that was followed.
// It matters under TLS too, since a browser shows its certificate whichever page is asking.
func (h *handler) crossSite(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	// Check passes every GET unexamined.
	return h.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
}
