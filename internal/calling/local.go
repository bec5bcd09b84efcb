package calling

import (
	"context"
	"net"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Local is how a node gives its embedded client a way round the network.
type Local struct {
	// Node is the node whose parcels go to Submit.
	Node base.NodeID
	// Submit hands a parcel to the node, which may keep it. It may block, but not past the node's
	// own stop. reply is called once for each receipt, on any goroutine, and does not block.
	Submit func(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt))
	// Dial opens the client's connections. If it is nil they are plain TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

type localKey struct{}

// WithLocal returns a context that carries local to client.Dial.
func WithLocal(ctx context.Context, local *Local) context.Context {
	return context.WithValue(ctx, localKey{}, local)
}

// LocalFrom returns what WithLocal put in ctx, or nil.
func LocalFrom(ctx context.Context) *Local {
	local, _ := ctx.Value(localKey{}).(*Local)
	return local
}
