package proctest

import (
	"context"
	"time"
)

// Hazardd is a daemon whose handlers end or hang their process when told to. It needs Options.Supervised.
const Hazardd Program = "github.com/shardd/shardd/internal/testkit/proctest/hazardd"

// Supervise runs work, and meanwhile restarts every node whose process ends, as a supervisor would. It returns how
// many did. work must not call the nodes' methods.
func (c *Cluster) Supervise(ctx context.Context, work func()) (deaths int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil && err == nil; time.Sleep(pollInterval) {
			for _, n := range c.Nodes {
				if n.died() && err == nil {
					deaths++
					n.state = Down
					err = n.spawn()
				}
			}
		}
	}()
	func() {
		// A test that fails in work leaves by way of this.
		defer func() {
			cancel()
			<-stopped
		}()
		work()
	}()
	return deaths, err
}

func (n *Node) died() bool {
	if n.state == Down {
		return false
	}
	select {
	case <-n.process.exited:
		return true
	default:
		return false
	}
}
