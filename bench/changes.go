package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/shardd/shardd/bench/load"
	"github.com/shardd/shardd/machine"
)

// followed is a cluster whose writes a reader can follow.
type followed interface {
	load.Store
	// follow calls began once the reader will miss no write, and then got with the key of each. It ends with ctx.
	follow(ctx context.Context, began func(), got func(key string)) error
}

func (c *sharddCluster) follow(ctx context.Context, began func(), got func(string)) error {
	request := machine.ChangesRequest{Keys: machine.Prefix(loadPrefix), From: machine.FromNow, Follow: true}
	for batch, err := range c.Space(loadSpace).Changes(ctx, request) {
		if err != nil {
			return err
		}
		began()
		for _, change := range batch.Changes {
			got(change.Key)
		}
	}
	return errors.New("the feed has ended")
}

func (c *etcdCluster) follow(ctx context.Context, began func(), got func(string)) error {
	for response := range c.Watch(ctx, loadPrefix, etcd.WithPrefix(), etcd.WithCreatedNotify()) {
		if err := response.Err(); err != nil {
			return err
		}
		began()
		for _, event := range response.Events {
			got(string(event.Kv.Key))
		}
	}
	return errors.New("the watch has ended")
}

// following runs the row's load with one reader, first to warm up and then to measure. A round lasts until the reader has
// had each of its writes once.
func (t *trial) following(ctx context.Context, got func(key string), warm func()) (m measurement, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer stop(nil)
	var received atomic.Uint64
	began := make(chan struct{})
	reader.Go(func() {
		stop(t.cluster.(followed).follow(ctx, sync.OnceFunc(func() { close(began) }), func(key string) {
			got(key)
			received.Add(1)
		}))
	})
	select {
	case <-began:
	case <-ctx.Done():
		return m, context.Cause(ctx)
	}
	arrived := func(ctx context.Context, sent uint64) error {
		for received.Load() < sent {
			if err := sleep(ctx, time.Millisecond); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		}
		if count := received.Swap(0); count != sent {
			return fmt.Errorf("the reader got %d", count)
		}
		return nil
	}
	if m, err := t.sendAndDrain(ctx, t.opts.warmUp, arrived); err != nil {
		return m, fmt.Errorf("warming up: %w", err)
	}
	warm()
	return t.sendAndDrain(ctx, t.row.duration, arrived)
}

// fed measures the rate at which changes reach a reader.
func (t *trial) fed(ctx context.Context) (measurement, error) {
	return t.following(ctx, func(string) {}, func() {})
}

// fedLag measures the time from each write's acknowledgement until a reader has it. Every key must be new.
func (t *trial) fedLag(ctx context.Context) (measurement, error) {
	watch := &stopwatch{Store: t.cluster.(followed), first: map[string]time.Time{}}
	t.driver = load.NewDriver(watch)
	if err := t.driver.Open(ctx, t.row.data); err != nil {
		return measurement{}, err
	}
	m, err := t.following(ctx, func(key string) { watch.note(key, true) }, func() { watch.take() })
	lags := watch.take()
	if err != nil || len(lags) == 0 {
		return m, cmp.Or(err, errors.New("no call succeeded in the time measured"))
	}
	slices.Sort(lags)
	m.lag = lags[len(lags)*99/100]
	return m, nil
}

// stopwatch is a store that pairs each write's acknowledgement with its arrival at a reader.
type stopwatch struct {
	load.Store

	mu sync.Mutex
	// first has the time of whichever of the two has come.
	first map[string]time.Time
	lags  []time.Duration
}

func (s *stopwatch) Write(ctx context.Context, key string, value []byte) error {
	err := s.Store.Write(ctx, key, value)
	s.note(key, false)
	return err
}

// note counts no lag for a change that arrives before its acknowledgement.
func (s *stopwatch) note(key string, arrival bool) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	first, second := s.first[key]
	switch {
	case !second:
		s.first[key] = now
		return
	case arrival:
		s.lags = append(s.lags, now.Sub(first))
	default:
		s.lags = append(s.lags, 0)
	}
	delete(s.first, key)
}

func (s *stopwatch) take() (lags []time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lags, s.lags = s.lags, nil
	return lags
}
