package codec

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/shardd/shardd/internal/base"
)

const (
	// Fixed windows also turn off the pings by which gRPC would size them, each of which costs a
	// system call and a wake-up at both ends.
	streamWindow     = 4 << 20
	connectionWindow = 16 << 20
	// socketBuffer lets a typical batch cross in one system call.
	socketBuffer = 128 << 10

	// pingInterval is the shortest that gRPC lets a client use.
	pingInterval = 10 * time.Second
	pingTimeout  = 5 * time.Second

	// gRPC's own backoff grows to two minutes. This one stays well under an election timeout.
	minBackoff     = 10 * time.Millisecond
	maxBackoff     = 250 * time.Millisecond
	connectTimeout = 5 * time.Second
)

// DialOptions returns the settings for a plain-text connection to a node. Target names the node.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDisableServiceConfig(),
		grpc.WithDisableRetry(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: minBackoff, Multiplier: 2, Jitter: 0.2, MaxDelay: maxBackoff},
			MinConnectTimeout: connectTimeout,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithReadBufferSize(socketBuffer),
		grpc.WithWriteBufferSize(socketBuffer),
		grpc.WithDefaultCallOptions(
			grpc.ForceCodecV2(newCodec()),
			grpc.MaxCallRecvMsgSize(base.MaxMessageBytes),
			grpc.MaxCallSendMsgSize(base.MaxMessageBytes),
		),
	}
}

// ServerOptions returns the settings that answer to DialOptions.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		// A server hangs up on a client that pings more often than this allows.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ReadBufferSize(socketBuffer),
		grpc.WriteBufferSize(socketBuffer),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(base.MaxMessageBytes),
		grpc.MaxSendMsgSize(base.MaxMessageBytes),
	}
}
