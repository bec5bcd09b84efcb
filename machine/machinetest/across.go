package machinetest

import (
	"context"
	"iter"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/txn/blocking"
	"github.com/shardd/shardd/machine"
)

// ClusterSpace is a [machine.Caller] and a [machine.Scanner] for one of the spaces of a simulated cluster.
type ClusterSpace struct {
	cluster *Cluster
	name    string
}

// Space returns one of the spaces that [SimulateSpaces] was given. It fails the test if there is none of that name.
func (c *Cluster) Space(name string) *ClusterSpace {
	c.t.Helper()
	if c.machineOf(name) == nil {
		c.t.Fatalf("machinetest: %v", c.noSpace(name))
	}
	return &ClusterSpace{c, name}
}

// Call is [Cluster.Call] for this space.
func (s *ClusterSpace) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	outcome := s.cluster.call(ctx, route.RequestOf(s.name, req))
	return outcome.Result, outcome.Err
}

// Scan is [Cluster.Scan] for this space.
func (s *ClusterSpace) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	return route.Rows(s.name, req, func(request *route.Request) error { return s.cluster.call(ctx, *request).Err })
}

// Transact runs f as a transaction, through every fault. To call from several goroutines, f uses [Cluster.Go] and
// [Cluster.Wait]. The space of [Simulate] has its machine's name.
func (c *Cluster) Transact(ctx context.Context, f func(machine.Txn) error) error {
	c.current()
	var unknown error
	err := blocking.Run(ctx, clusterLoop{c}, c.trial.NewTransaction(), func(t machine.Txn) error {
		return f(notingTxn{t, c, &unknown})
	})
	if unknown != nil && refusal.Is(err, refusal.NotFound) {
		return reworded{err, unknown.Error()}
	}
	return err
}

// clusterLoop is the blocking.Loop of a Cluster. Whichever task has its turn is the loop.
type clusterLoop struct{ *Cluster }

func (clusterLoop) Ended(ctx context.Context) error {
	if cancelled(ctx) {
		return ctx.Err()
	}
	return nil
}

func (l clusterLoop) Do(ctx context.Context, step blocking.Step) error {
	if l.ended.Load() {
		return errEnded // The task is being unwound.
	}
	self, finished := l.current(), false
	abandon := step(func() {
		self.abandon, finished = nil, true
		l.trial.Think(func() { l.resume(self) })
	})
	if !finished {
		self.ctx, self.abandon = ctx, abandon
	}
	self.pause()
	return nil
}

// Messages returns the messages that are overdue or have failed. To let the others arrive first, [Cluster.Sleep].
func (c *Cluster) Messages() (all []Message) {
	c.t.Helper()
	self := c.current()
	for _, space := range c.spaces {
		found, err := stuckMessages(space.Name, func(request *route.Request) (err error) {
			c.trial.CallAsNode(*request, func(outcome route.Outcome) {
				err = outcome.Err
				c.resume(self)
			})
			self.pause()
			return err
		})
		if err != nil {
			c.t.Errorf("machinetest: %v", err)
		}
		all = append(all, found...)
	}
	return all
}
