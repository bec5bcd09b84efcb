package node

import (
	"runtime"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/memory"
)

const (
	// With at least two appliers, one slow handler does not hold up every shard.
	minAppliers = 2

	// A handler that hangs keeps its applier for good. The pool gains one for each reliefInterval
	// in which jobs waited and none was taken, up to maxReliefAppliers.
	reliefInterval    = 200 * time.Millisecond
	maxReliefAppliers = 256
)

func (e *engine) startPools(shares memory.Shares) {
	for pool := range job.Pools {
		queue := newJobQueue()
		e.pools[pool] = queue
		for range workersOf(pool, shares, runtime.GOMAXPROCS(0)) {
			e.workers.Go(func() { e.work(queue) })
		}
	}
}

// relieveAppliers keeps the other shards going when every applier is stuck.
func (e *engine) relieveAppliers() {
	queue := e.pools[job.Apply]
	ticker := time.NewTicker(reliefInterval)
	defer ticker.Stop()
	for added := 0; added < maxReliefAppliers; {
		select {
		case <-ticker.C:
		case <-e.active.Done():
			return
		}
		if queue.stuck() {
			added++
			e.workers.Go(func() { e.work(queue) })
		}
	}
}

func workersOf(pool job.Pool, shares memory.Shares, cores int) int {
	switch pool {
	case job.Apply:
		return min(max(cores, minAppliers), shares.Appliers)
	case job.Chore:
		// One more lets the reads that a follower waits for run beside a long deletion or measurement.
		return shares.Background(cores) + 1
	default:
		// Each DB has one writer, and the controller is one shard.
		return 1
	}
}

func (e *engine) work(queue *jobQueue) {
	own := applier{engine: e}
	for {
		j, ok := queue.pop()
		if !ok {
			return
		}
		own.supervise(j)
		began := time.Now()
		if err := j.Run(e.disk); err != nil {
			e.storageFault(err)
			continue
		}
		e.metrics.Ran(j, time.Since(began))
		e.loop.Post(func() { e.host.Done(j) })
	}
}

// jobQueue passes jobs from the loop to one pool's workers, without ever blocking the loop. The
// host bounds it, by handing out only a few jobs for each replica.
type jobQueue struct {
	mu     sync.Mutex
	filled sync.Cond
	// Workers take from the front of taking while the loop adds to adding. The two change places,
	// so that neither is allocated again.
	taking, adding []job.Job
	taken          int
	closed         bool
	// neglected is set by stuck if jobs wait, and cleared when one is taken.
	neglected bool
}

func newJobQueue() *jobQueue {
	q := new(jobQueue)
	q.filled.L = &q.mu
	return q
}

func (q *jobQueue) push(j job.Job) {
	q.mu.Lock()
	q.adding = append(q.adding, j)
	q.mu.Unlock()
	q.filled.Signal()
}

// pop waits for a job. It reports false once the queue is closed and empty.
func (q *jobQueue) pop() (job.Job, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.taken == len(q.taking) {
		switch {
		case len(q.adding) > 0:
			q.taking, q.adding, q.taken = q.adding, q.taking[:0], 0
		case q.closed:
			return nil, false
		default:
			q.filled.Wait()
		}
	}
	j := q.taking[q.taken]
	q.taking[q.taken] = nil
	q.taken++
	q.neglected = false
	return j, true
}

// stuck reports whether jobs were waiting when it was last called, and none has been taken since.
func (q *jobQueue) stuck() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	was := q.neglected
	q.neglected = q.taken < len(q.taking) || len(q.adding) > 0
	return was
}

func (q *jobQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.filled.Broadcast()
}
