package node

import (
	"context"
	"time"
)

const (
	// handoverTimeouts is how many election timeouts a node spends handing over. A transfer gives
	// up after one, so this leaves time to try a second successor.
	handoverTimeouts = 2
	handoverPoll     = 2 * time.Millisecond
	// drainTimeout bounds the wait for requests under way, and flushTimeout for their replies to leave.
	drainTimeout = 500 * time.Millisecond
	flushTimeout = 250 * time.Millisecond
)

// supervise is the one place where a node is taken down, whatever the reason. The order matters:
// each part is stopped before the parts that it calls.
func (n *Node) supervise() {
	defer close(n.done)
	defer n.log.Close()
	defer n.traces.Close()
	n.survivor.obey()
	engine := n.member()

	var grace time.Duration
	if crashed := n.self.Faults != nil && n.self.Faults.Crashed(); !crashed && n.Err() == nil {
		grace = flushTimeout
		if engine != nil {
			engine.handOver(handoverTimeouts * n.config.ElectionTimeout)
		}
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		n.server.Drain(ctx)
		cancel()
	}
	n.server.Refuse()
	if n.client != nil {
		_ = n.client.Close() // Its user may have closed it already.
	}
	n.server.Stop(grace)
	n.stopHTTP(grace)
	n.workers.Wait()
	if engine != nil {
		if err := engine.stop(); err != nil {
			// A job is still using the disk, so it must stay open.
			n.fail(err)
			return
		}
	}
	if n.survivor.stuck {
		return
	}
	if err := n.disk.Close(); err != nil {
		n.fail(err)
	}
}

// handOver returns when no leadership is left that another replica could take, or at the limit.
func (e *engine) handOver(limit time.Duration) {
	e.loop.call(e.host.Leave)
	for deadline := time.Now().Add(limit); ; time.Sleep(handoverPoll) {
		var leading int
		e.loop.call(func() { leading = e.host.Leading() })
		if leading == 0 || e.active.Err() != nil {
			return
		}
		if time.Now().After(deadline) {
			e.logger.Warn("stopping with shards that no other replica took over: they will hold elections", "shards", leading)
			return
		}
	}
}
