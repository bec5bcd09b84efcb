package openfiles

import (
	"context"
	"net"
)

type connKey struct{}

// WithConn returns a context from which ConnFrom gives the Conn that conn is, or wraps.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, ConnAt(conn.RemoteAddr()))
}

// ConnFrom returns the connection that WithConn put in ctx, or nil.
func ConnFrom(ctx context.Context) *Conn {
	conn, _ := ctx.Value(connKey{}).(*Conn)
	return conn
}
