package client_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
)

func TestClientOnManyCoresSharesItsCallsAmongLoops(t *testing.T) {
	f := newCluster(t, 1)
	was := runtime.GOMAXPROCS(16)
	c := f.dial(1)
	runtime.GOMAXPROCS(was)
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() { f.put(context.Background(), c, fmt.Sprint("k", i)) })
	}
	callers.Wait()
	f.with(func() {
		if f.streams != 4 {
			t.Errorf("the calls came on %d streams, want one for each 4 cores", f.streams)
		}
	})
}
