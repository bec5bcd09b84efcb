package waiting

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsBound(t *testing.T) {
	b := Backoff{Min: 5 * time.Millisecond, Max: 30 * time.Millisecond}
	var last time.Duration
	for i, millis := range []int{5, 10, 20, 30, 30} {
		want := time.Duration(millis) * time.Millisecond
		last = b.Next(last)
		if last != want || b.After(i+1) != want {
			t.Errorf("wait %d is %v by Next and %v by After, want %v", i+1, last, b.After(i+1), want)
		}
	}
	if got := b.After(1000); got != b.Max {
		t.Errorf("after a long outage the wait is %v", got)
	}
}

func TestAttemptsGoOnUntilOneSucceeds(t *testing.T) {
	var made []int
	for failures := range Attempts(t.Context(), Backoff{}) {
		made = append(made, failures)
		if len(made) == 3 {
			break
		}
	}
	if !slices.Equal(made, []int{0, 1, 2}) {
		t.Errorf("the attempts were %v", made)
	}
}

func TestEndedContextStillGetsOneAttempt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if made := slices.Collect(Attempts(ctx, Backoff{Min: time.Hour, Max: time.Hour})); len(made) != 1 {
		t.Errorf("the attempts were %v", made)
	}
}
