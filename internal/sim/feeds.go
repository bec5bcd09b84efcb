package sim

import (
	"errors"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// feeds is the readers of the main space's changes, and the operator's changes to its setting.
type feeds struct {
	// shortest is the least time for which the space has kept its changes, or zero if it has ever kept none.
	shortest    time.Duration
	subscribers []*subscriber
	// open holds each subscriber's present reader.
	open    []*subscription
	closing bool
}

// mayHaveLost reports whether any change may have expired, or not have been kept.
func (w *world) mayHaveLost() bool {
	if w.oracle.writes.ofKey == nil {
		return w.feeds.shortest == 0
	}
	latest := w.oracle.writes.latest
	for _, n := range w.nodes {
		latest = max(latest, n.wall.at(w.now))
	}
	// A shard's time may have run on from its latest entry, for all of the run.
	return latest.Add(w.now).Sub(w.oracle.writes.earliest) >= w.feeds.shortest
}

// keepAtFirst returns the setting with which the main space is made.
func (w *world) keepAtFirst() time.Duration {
	if w.firstFormat != base.ClusterV1 {
		w.feeds.shortest = w.keep
	}
	return w.feeds.shortest
}

func (w *world) startFeeds() {
	if w.keep == 0 {
		return
	}
	const subscribers = 2
	w.feeds.subscribers, w.feeds.open = make([]*subscriber, subscribers), make([]*subscription, subscribers)
	for i := range subscribers {
		w.subscribe(i)
		w.after(w.about(w.electionTimeout()), func() { w.keepReading(i) })
	}
	if w.feeds.shortest == 0 || w.chance(0.3) {
		w.changeKeeping()
	}
}

// subscribe starts a subscriber afresh.
func (w *world) subscribe(i int) {
	from := pick(w.rand, machine.FromNow, machine.FromOldest, machine.FromSnapshot)
	keys := pick(w.rand, machine.Keys{}, machine.Keys{}, machine.Prefix("ka"), machine.OnlyKey(keyName(w.rand.IntN(w.keys))))
	w.feeds.subscribers[i] = w.newSubscriber(from, keys)
}

// keepReading has a subscriber read through one client after another, quickly or slowly, with pauses between.
func (w *world) keepReading(i int) {
	if w.feeds.closing {
		return
	}
	delay := pick(w.rand, w.latency, w.think, w.electionTimeout())
	r := w.feeds.subscribers[i].read(pick(w.rand, w.clients...), w.chance(0.7), func(next func()) { w.after(w.about(delay), next) })
	w.feeds.open[i] = r
	w.after(w.about(4*w.electionTimeout()), func() {
		if w.feeds.closing {
			return
		}
		w.judgeEnd(i, r)
		r.Close(nil)
		w.after(w.about(w.electionTimeout()), func() { w.keepReading(i) })
	})
}

// judgeEnd starts a subscriber afresh whose reader has failed, which it may do only if changes may be gone.
func (w *world) judgeEnd(i int, r *subscription) {
	lost := errors.Is(r.err, machine.ErrCursorTooOld) || errors.Is(r.err, machine.ErrChangesNotKept)
	switch {
	case r.err == nil:
	case !lost || !w.mayHaveLost():
		w.fail("a reader of changes failed: %v", r.err)
	default:
		w.subscribe(i)
	}
}

// changeKeeping has the operator change the setting now and then, until the storm ends.
func (w *world) changeKeeping() {
	w.after(w.about(4*w.changeEvery), func() {
		if !w.calm {
			w.setKeeping(pick(w.rand, 0, base.MinKeepChanges, w.keep, w.keep, base.MaxKeepChanges), nil)
			w.changeKeeping()
		}
	})
}

func (w *world) setKeeping(keep time.Duration, then func(*sharddpb.Operation)) {
	w.feeds.shortest = min(w.feeds.shortest, keep)
	w.operator.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.SetSpace(&sharddpb.SetSpaceRequest{RequestId: id, Name: spaceName, KeepChangesMs: new(uint64(keep.Milliseconds()))}, reply)
	}, then)
}

// readToEnd returns once a reader that does not follow is over.
func (s *subscriber) readToEnd(c *client) *subscription {
	r := s.read(c, false, func(next func()) { s.after(0, next) })
	s.within("read the changes to their end", func() bool { return r.over })
	return r
}

// finishFeeds checks that each subscriber's copy is the space. It leaves a reader following, which must let the shards rest.
func (w *world) finishFeeds() {
	if w.keep == 0 {
		return
	}
	w.feeds.closing = true
	var whole []*subscriber
	for i, s := range w.feeds.subscribers {
		if r := w.feeds.open[i]; r != nil {
			r.Close(nil)
		}
		r := s.readToEnd(w.clients[0])
		w.judgeEnd(i, r)
		if r.err == nil && (s.from == machine.FromSnapshot || s.from == machine.FromOldest && s.latest == nil) {
			whole = append(whole, s)
		}
	}
	fresh := w.newSubscriber(machine.FromSnapshot, machine.Keys{})
	r := fresh.readToEnd(w.clients[0])
	w.judgeEnd(0, r)
	if r.err != nil {
		return
	}
	for _, s := range whole {
		s.expectCopyOf(fresh)
		w.reach(feedReplayed)
	}
	// With a small budget for watches, the reader would leave waiting calls no room, and those keep their shards awake.
	if w.tuning.WatchBytes == host.DefaultTuning().WatchBytes {
		fresh.read(w.clients[0], true, func(next func()) { w.after(0, next) })
	}
}
