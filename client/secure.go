package client

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire/codec"
)

// dialer opens the client's connections, TLS included. gRPC reduces the reason for a failure to
// text, so the dialer keeps those that no retry will mend.
type dialer struct {
	// open is nil for plain TCP.
	open func(context.Context, string) (net.Conn, error)
	// mismatches holds a *refusal.Error for each address whose last handshake met one.
	mismatches sync.Map
}

func newDialer(config Config, local *calling.Local) (*dialer, error) {
	if config.Certs == "" {
		return &dialer{open: local.Dial}, nil
	}
	store, err := certs.Open(config.Certs)
	if err != nil {
		return nil, err
	}
	return &dialer{open: func(ctx context.Context, address string) (net.Conn, error) {
		socket, err := codec.Dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return store.Secure(ctx, socket, address)
	}}, nil
}

func (d *dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.open(ctx, address)
	if errors.Is(err, certs.ErrMismatch) {
		d.mismatches.Store(address, refusal.New(refusal.Unauthenticated, "%v", err))
	} else {
		d.mismatches.Delete(address)
	}
	return conn, err
}

// explain is for the failure of a hello, which may be that of its connection.
func (d *dialer) explain(address string, err error) error {
	found, _ := d.mismatches.Load(address)
	if mismatch, ok := found.(*refusal.Error); ok {
		return mismatch
	}
	if d.open == nil && codeOf(err) == refusal.Unauthenticated {
		// The node's own words advise a flag, which a Go program does not have.
		return refusal.New(refusal.Unauthenticated, "the node at %s needs TLS: "+
			"give a certificate directory, with --certs to shardctl or as client.Config.Certs in Go", address)
	}
	return explain(address, err)
}
