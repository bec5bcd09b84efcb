package memory

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	nodes  = 3
	shards = 32
	// patience bounds one load, on a busy machine.
	patience = 45 * time.Minute
)

// fatd builds the daemon for the first test that needs it.
var fatd func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "memory")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	fatd = sync.OnceValues(func() (string, error) {
		return proctest.Program("github.com/shardd/shardd/tests/memory/fatd").Build(context.Background(), dir)
	})
	m.Run()
}

// rig is a cluster whose helpers fail the test.
type rig struct {
	*proctest.Cluster
	t   *testing.T
	ctx context.Context
	// peaks has the most that each node has had resident, over all its starts.
	peaks [nodes]int64
}

// newRig starts a cluster. Each node's process first runs prelude, a line of shell in which $3 is the node's name.
func newRig(t *testing.T, prelude string) *rig {
	r := &rig{t: t}
	binary, err := fatd()
	r.must(err)
	dir := t.TempDir()
	script := filepath.Join(dir, "start")
	r.must(os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh -e\n%s\nexec '%s' \"$@\"\n", prelude, binary), 0o700))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r.Cluster, err = proctest.Start(ctx, proctest.Options{Binary: script, Dir: dir, Nodes: nodes, ElectionTimeout: 5 * time.Second})
	r.must(err)
	r.ctx, cancel = r.Watch(ctx)
	t.Cleanup(func() {
		cancel()
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	r.must(r.Finish(r.ctx)(r.Client.Admin().SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)})))
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// keyIn returns a key of one of a space's shards.
func keyIn(shard, n int) string { return fmt.Sprintf("%02d/%d", shard%shards, n) }

// createSpace makes a space that is named after its machine, and waits until all its shards serve.
func (r *rig) createSpace(machine string) *client.Space {
	request := &sharddpb.CreateSpaceRequest{Name: machine, Machine: machine}
	for shard := 1; shard < shards; shard++ {
		request.SplitAt = append(request.SplitAt, fmt.Appendf(nil, "%02d", shard))
	}
	r.must(proctest.Await(r.ctx, "the space to be made", func() error {
		return r.Finish(r.ctx)(r.Client.Admin().CreateSpace(r.ctx, request))
	}))
	r.must(r.Settle(r.ctx))
	return r.Client.Space(machine)
}

// each runs do for every number below count, that many at once.
func (r *rig) each(count, atOnce int, do func(ctx context.Context, i int) error) {
	r.t.Helper()
	var next atomic.Int64
	callers, ctx := errgroup.WithContext(r.ctx)
	for range atOnce {
		callers.Go(func() error {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	r.must(callers.Wait())
}

// restart kills all the nodes at once, and has every shard take a command afterwards.
func (r *rig) restart() {
	r.notePeaks()
	r.KillAll()
	r.must(r.Restore(r.ctx))
	r.each(shards, shards, func(ctx context.Context, i int) error {
		_, err := store.Call(ctx, r.Client.Space("fat"), keyIn(i, 0), 1)
		return err
	})
}

func (r *rig) notePeaks() {
	for i, n := range r.Nodes {
		peak, err := n.PeakMemory()
		if errors.Is(err, errors.ErrUnsupported) {
			r.t.Skip("this system does not tell a process's peak memory")
		}
		r.must(err)
		r.peaks[i] = max(r.peaks[i], peak)
	}
}

// wantPeaksWithin lets the followers catch up, and then reports and checks every node's peak.
func (r *rig) wantPeaksWithin(budget int64) {
	r.t.Helper()
	r.must(r.Settle(r.ctx))
	r.notePeaks()
	for i, peak := range r.peaks {
		r.t.Logf("%s peaked at %d MiB", r.Nodes[i].Name, peak>>20)
		if peak > budget {
			r.t.Errorf("%s passed its budget of %d MiB", r.Nodes[i].Name, budget>>20)
		}
	}
}
