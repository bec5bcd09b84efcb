package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/duration"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	defaultTimeout = 10 * time.Second
	// maxTimeout leaves room for an operation that waits, such as a watch.
	maxTimeout = 10 * time.Minute
)

// params is the query of a request to the API.
type params struct {
	url.Values
	timeout time.Duration
}

// parseParams takes timeout and the known names.
func parseParams(r *http.Request, known ...string) (params, error) {
	values, err := parseQuery(r, append(known, "timeout")...)
	if err != nil {
		return params{}, err
	}
	p := params{values, defaultTimeout}
	if !p.Has("timeout") {
		return p, nil
	}
	p.timeout, err = duration.Parse(p.Get("timeout"))
	switch {
	case err != nil:
		return params{}, invalid("the timeout is %.64q: %v", p.Get("timeout"), err)
	case p.timeout <= 0 || p.timeout > maxTimeout:
		return params{}, invalid("the timeout is %.64q, and must be above zero and up to %v", p.Get("timeout"), maxTimeout)
	}
	return p, nil
}

// parseQuery takes the known names, each at most once. It is strict because what it would otherwise
// pass over is most often the rest of a key that was not escaped.
func parseQuery(r *http.Request, known ...string) (url.Values, error) {
	const escape = "in a key, write % as %25, & as %26, ; as %3B and + as %2B"
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("the URL's query cannot be read (%v): %s", err, escape)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case resemblesIdempotencyKey(name):
			return nil, invalid("there is no parameter %.64q: a call takes that in the header Idempotency-Key", name)
		case !slices.Contains(known, name) && (slices.Contains(known, "key") || slices.Contains(known, "prefix")):
			return nil, invalid("there is no parameter %.64q, only %s; %s", name, strings.Join(known, ", "), escape)
		case !slices.Contains(known, name):
			return nil, invalid("there is no parameter %.64q, only %s", name, strings.Join(known, ", "))
		case len(values[name]) > 1:
			return nil, invalid("the parameter %q is given %d times: give it once", name, len(values[name]))
		}
	}
	return values, nil
}

// word returns a parameter in which spaces and letter case mean nothing.
func (p params) word(name string) string { return strings.ToLower(strings.TrimSpace(p.Get(name))) }

// flag is true if it is given with no value.
func (p params) flag(name string) (bool, error) {
	if p.word(name) == "" {
		return p.Has(name), nil
	}
	on, err := strconv.ParseBool(p.word(name))
	if err != nil {
		return false, invalid("%s is %.64q, and must be true or false", name, p.Get(name))
	}
	return on, nil
}

// readMode returns how fresh a query's answer must be.
func (p params) readMode() (sharddpb.Read, error) {
	mode := sharddpb.Read(sharddpb.Read_value["READ_"+strings.ToUpper(p.word("read"))])
	if p.Has("read") && mode == sharddpb.Read_READ_UNSPECIFIED {
		return mode, invalid("there is no read mode %.64q, only linearizable, lease, log and stale", p.Get("read"))
	}
	return mode, nil
}

// begin starts the request's time, and lets the reply be written that much later.
func (p params) begin(w http.ResponseWriter, r *http.Request) (context.Context, context.CancelFunc) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(p.timeout + transferTimeout))
	return context.WithTimeout(r.Context(), p.timeout)
}

// checkName refuses what can name nothing. A protobuf string could not carry it to another node.
func checkName(what, name string) error {
	if len(name) > base.MaxNameBytes || !utf8.ValidString(name) {
		return invalid("the name of %s is UTF-8 of at most %d bytes, and %.32q is not", what, base.MaxNameBytes, name)
	}
	return nil
}

// validText makes a cursor fit a protobuf string. One that it changes was no cursor, and is refused as such.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
