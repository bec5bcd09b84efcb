package txn

import (
	"math/rand/v2"
	"testing"
)

func TestAThrottleActsOnlyWhileAttemptsKeepYielding(t *testing.T) {
	var th Throttle
	play := func(commitsForEachYield int) *Transaction {
		for range 200 {
			th.yielded()
			for range commitsForEachYield {
				th.committed()
			}
		}
		return New(nil, rand.New(rand.NewPCG(1, 2)), &th)
	}
	crowded := play(1)
	for range maxStandBacks {
		if !crowded.standsBack() || crowded.standBack().Length > maxPause {
			t.Fatalf("with a throttle of %v, the transaction does not pause, or does for too long", th.pause)
		}
	}
	if crowded.standsBack() {
		t.Error("the transaction never gets to stand in line")
	}
	if play(10).standsBack() {
		t.Errorf("the throttle is still %v", th.pause)
	}
}
