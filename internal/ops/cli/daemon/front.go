package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/web"
)

const defaultHTTPPort = 7400

// front is dev's one HTTP port. A node with no fault serves it, if there is one, so that the
// dashboard can show what a fault does to any of them.
type front struct {
	serving atomic.Pointer[http.Handler]
	// These are set by open, unless there is to be no HTTP.
	server *web.Server
	url    string
}

type frontOptions struct {
	address         string
	given, insecure bool
}

func (o *frontOptions) settle() error {
	o.address = strings.TrimSpace(o.address)
	if o.address == "" {
		return nil
	}
	host, _, err := net.SplitHostPort(o.address)
	switch {
	case err != nil:
		return cli.Usagef("--http is %q, which is not HOST:PORT, such as %s", o.address, cli.Loopback(defaultHTTPPort))
	case !o.insecure && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback():
		return cli.Usagef("--http %q is not loopback, and anyone who reaches it can read and change the data: on a network that you trust, allow it with --insecure", o.address)
	}
	return nil
}

// open comes after choose. A second dev on one host needs only --port, since the default gives way.
func (f *front) open(ctx context.Context, opts frontOptions, stderr io.Writer) error {
	if opts.address == "" {
		return nil
	}
	listener, err := web.Listen(ctx, opts.address)
	if errors.Is(err, syscall.EADDRINUSE) && !opts.given {
		listener, err = web.Listen(ctx, cli.Loopback(0))
	}
	if err != nil {
		return err
	}
	f.url = "http://" + listener.Addr().String()
	if bound, ok := listener.Addr().(*net.TCPAddr); ok && bound.IP.IsUnspecified() {
		f.url = "http://" + cli.Loopback(bound.Port)
	}
	f.server = web.Serve(listener, f, nil, newLogger(stderr, "text"), func(err error) { _, _ = fmt.Fprintln(stderr, err) })
	return nil
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*f.serving.Load()).ServeHTTP(w, r)
}

// choose takes the first of the members that are best off. If all are down it keeps the last, which
// says that it has stopped.
func (f *front) choose(members []*member) {
	var best *member
	for _, m := range members {
		if m.node != nil && (best == nil || best.isolated && !m.isolated || best.isolated == m.isolated && m.delay < best.delay) {
			best = m
		}
	}
	if best != nil {
		f.serving.Store(new(best.handler))
	}
}

func (f *front) close() {
	if f.server != nil {
		f.server.Stop(0)
	}
}
