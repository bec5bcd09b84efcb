// Package planted breaks each rule for decision packages, beside code that only looks as if it did.
package planted

import (
	"fmt"
	"maps"
	"math/rand/v2"
	_ "net/http" // want: imports net/http
	_ "os"       // want: imports os
	"slices"
	_ "sync/atomic" // want: imports sync/atomic
	clock "time"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
)

type signal chan int // want: channel

func concurrency(s signal) {
	go concurrency(s) // want: goroutine
	s <- 1            // want: channel
	<-s               // want: channel
	for range s {     // want: channel
	}
	select {} // want: channel
}

func environment(r *rand.Rand, t clock.Time) {
	_ = clock.Now() // want: clock
	_ = clock.Sleep // want: clock
	_ = t.After(t.Add(clock.Second))
	_ = rand.IntN(2) // want: global random
	_ = r.IntN(2) + rand.New(rand.NewPCG(1, 2)).Int()
	fmt.Println() // want: terminal
	_ = fmt.Sprint()
}

type set map[int]bool

func order[M ~map[int]bool](s set, m M) {
	for range s { // want: walks a map
	}
	for range m { // want: walks a map
	}
	for range s { // unordered: // want: walks a map
	}
	for range s { // unordered: the body does nothing
	}
	for range maps.Keys(s) { // want: walks a map
	}
	for range slices.Sorted(maps.Keys(s)) {
	}
}

func storage(d *disk.Disk, j job.Job) {
	_ = d.SyncWatermark()                  // want: touches storage
	_, _ = d.Log.Entries(1, 1, 1, 1)       // want: touches storage
	_, _ = d.State.Revision(statedb.Key{}) // want: touches storage
	_ = disk.Open                          // want: touches storage
	_ = j.Run(d)                           // want: runs a job
	_ = j.Pool()
}
