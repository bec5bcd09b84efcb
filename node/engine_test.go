package node

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

type failingJob struct{ err error }

func (failingJob) Pool() job.Pool         { return job.Chore }
func (j failingJob) Run(*disk.Disk) error { return j.err }

func TestStorageFaultStopsTheNode(t *testing.T) {
	c := running(t, 1)
	must(c.store(0).Put(c.ctx, "k", []byte("v")))(t)
	n, fault := c.nodes[0], errors.New("input/output error")
	n.member().pools[job.Chore].push(failingJob{fault})
	<-n.Done()
	if !errors.Is(n.Err(), fault) || !errors.Is(n.Close(), fault) {
		t.Fatalf("the node stopped with %v", n.Err())
	}
	if _, err := c.store(0).Put(c.ctx, "k", nil); err == nil {
		t.Error("the stopped node's client took a write")
	}
	c.start(0)
	c.wantValue(c.store(0), "k", "v")
}

func TestOtherShardsGoOnWhenEveryApplierHangs(t *testing.T) {
	var hanging atomic.Int32
	release, slow := make(chan struct{}), machine.New("slow")
	hang := machine.NewCommand(slow, "hang", func(*machine.Tx, int) (int, error) {
		hanging.Add(1)
		<-release
		return 0, nil
	})
	c := plan(t, 1, slow)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"})
	var callers sync.WaitGroup
	defer callers.Wait()
	defer close(release)
	appliers := workersOf(job.Apply, c.nodes[0].self.Memory, runtime.GOMAXPROCS(0))
	for i := range appliers {
		space := fmt.Sprint("slow", i)
		c.createSpace(&sharddpb.CreateSpaceRequest{Name: space, Machine: "slow"})
		callers.Go(func() { _, _ = hang.Call(c.ctx, c.nodes[0].Client().Space(space), "k", 0) })
	}
	c.eventually("every applier hangs", func() bool { return int(hanging.Load()) == appliers })
	must(c.store(0).Put(c.ctx, "k", []byte("v")))(t)
}

func TestFullDiskClearsOnlyWellAboveWhereItBegan(t *testing.T) {
	full := false
	for _, step := range []struct {
		free uint64
		want bool
	}{{minFreeBytes, false}, {minFreeBytes - 1, true}, {resumeFreeBytes - 1, true}, {resumeFreeBytes, false}, {minFreeBytes, false}} {
		if full = isFull(full, step.free); full != step.want {
			t.Fatalf("with %d bytes free, full is %v", step.free, full)
		}
	}
}
