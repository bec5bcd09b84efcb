package peer

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// metadataLane tells the callee which budget a stream of frames draws on.
	metadataLane = "shardd-lane"

	// A dying process can close its connections before its port, so that the first redial succeeds
	// and only the next is refused. The waits start short for that reason. A node that comes back
	// calls its peers, which ends their waits, so the longest is rarely felt.
	minRedialWait = time.Millisecond
	maxRedialWait = 500 * time.Millisecond
	// displacedRedialWait applies while another node has the address, which seldom ends soon. It
	// also paces the emptying of a retired node's queue.
	displacedRedialWait = 5 * time.Second
)

func laneName(kind wire.Lane) string {
	if kind == wire.Control {
		return "control"
	}
	return "bulk"
}

// lane keeps one connection to one peer open, with one stream of frames on it.
type lane struct {
	frameQueue
	peers  *Peers
	peer   *peer
	kind   wire.Lane
	redial waiting.Signal

	stateMu sync.Mutex
	// conn is set while the peer has accepted the stream. Otherwise failure says why it is not,
	// or is nil if an attempt is under way that nothing yet speaks against.
	conn    *Conn
	failure error
	changed chan struct{}
}

func newLane(peers *Peers, peer *peer, kind wire.Lane) *lane {
	return &lane{
		frameQueue: frameQueue{filled: waiting.NewSignal()},
		peers:      peers, peer: peer, kind: kind,
		redial:  waiting.NewSignal(),
		changed: make(chan struct{}),
	}
}

func (l *lane) run() {
	wait := minRedialWait
	for l.peers.ctx.Err() == nil {
		address, located := l.peers.address(l.peer.id)
		accepted, err := false, errNoAddress
		if l.peers.shunned(l.peer) {
			err, wait = errRetired, displacedRedialWait
		} else if address != "" {
			accepted, err = l.serve(located, address)
		}
		l.setState(nil, err)
		if dropped := l.discard(); dropped || accepted {
			l.reportLoss()
		}
		switch {
		case accepted:
			wait = minRedialWait
			continue
		case errors.Is(err, syscall.ECONNREFUSED):
			l.reportRefusal(false)
		case refusal.Is(err, refusal.Banned):
			l.peers.self.Survivor.Dismiss(address)
		case refusal.Is(err, refusal.Conflict) && l.peers.self.Stop != nil:
			l.peers.self.Stop(refusal.From(err))
		case Distrusted(err):
			l.peers.warnings.warn(l.peer.id, "no secure connection to a peer", "peer", l.peers.Name(l.peer.id), "address", address, "reason", status.Convert(err).Message())
		case refusal.Is(err, refusal.Foreign):
			l.peers.warnings.warn(l.peer.id, "another node answers at a peer's address",
				"peer", l.peers.Name(l.peer.id), "address", address, "cluster", l.peers.cluster.String(), "answer", refusal.From(err).GetMessage())
			l.reportRefusal(true)
			wait = displacedRedialWait
		}
		select {
		case <-time.After(wait):
		case <-l.redial:
			l.setState(nil, nil)
		case <-located.Done():
			l.setState(nil, nil)
		}
		wait = waiting.Backoff{Min: minRedialWait, Max: maxRedialWait}.Next(wait)
	}
}

var (
	errNoAddress = errors.New("its address is not known")
	errRetired   = errors.New("it has left the cluster")
)

// serve connects, and sends frames until the stream breaks.
func (l *lane) serve(ctx context.Context, address string) (accepted bool, err error) {
	conn, err := l.peers.self.Connect(ctx, address)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	impatience := time.AfterFunc(dialTimeout, func() { cancel(context.DeadlineExceeded) })
	stream, err := l.open(ctx, conn)
	impatience.Stop()
	if err != nil {
		return false, err
	}
	l.setState(conn, nil)
	l.peers.gossip.connected.Raise()

	// The callee says nothing more, so this returns when the stream ends, even an idle one.
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		_, _ = stream.Recv()
		cancel(errConnectionLost)
	})
	out := framePacker{send: stream.Send}
	var frames []wire.Frame
	for {
		select {
		case <-l.filled:
		case <-ctx.Done():
			return true, errConnectionLost
		}
		var dropped bool
		frames, dropped = l.take(frames)
		if dropped {
			l.reportLoss()
		}
		if err := out.sendAll(frames); err != nil {
			cancel(err)
			return true, errConnectionLost
		}
	}
}

func (l *lane) open(ctx context.Context, conn *Conn) (grpc.BidiStreamingClient[pb.Frame, pb.Accepted], error) {
	ctx = l.peers.calling(ctx, l.peer.id)
	stream, err := pb.NewPeerClient(conn).Frames(metadata.AppendToOutgoingContext(ctx, metadataLane, laneName(l.kind)))
	if err != nil {
		return nil, err
	}
	_, err = stream.Recv()
	if errors.Is(err, io.EOF) {
		err = errConnectionLost
	}
	return stream, err
}

func (l *lane) reportLoss() {
	l.peers.loop.Post(func() { l.peers.receiver.Disconnected(l.peer.id) })
}

// reportRefusal stays silent while the peer has a stream open to this node. Either it is alive and
// only this direction is broken, or its last frames have yet to reach the loop, where they would
// make followers trust it again.
func (l *lane) reportRefusal(displaced bool) {
	l.peers.mu.Lock()
	defer l.peers.mu.Unlock()
	if l.peer.inbound > 0 {
		return
	}
	l.peer.displaced = displaced
	if l.kind == wire.Control {
		l.peers.loop.Post(func() { l.peers.receiver.Refused(l.peer.id) })
	}
}

func (l *lane) setState(conn *Conn, failure error) {
	l.stateMu.Lock()
	defer l.stateMu.Unlock()
	l.conn, l.failure = conn, failure
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *lane) connected() bool {
	l.stateMu.Lock()
	defer l.stateMu.Unlock()
	return l.conn != nil
}

// connection lends the lane's connection for another call. It waits for an attempt that may yet
// succeed, and fails at once if the last one did not.
func (l *lane) connection(ctx context.Context) (*Conn, error) {
	for {
		l.stateMu.Lock()
		conn, failure, changed := l.conn, l.failure, l.changed
		l.stateMu.Unlock()
		if conn != nil || failure != nil {
			return conn, failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
