package txn

import (
	"time"

	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
)

// When many transactions want a few keys, each key that is freed goes to one that waits to begin. Every second key is
// then taken, and most attempts abort. A throttle has transactions that hold nothing pause in place of standing in line,
// so that fewer run at once and more of them commit.

const (
	// A throttle acts from minThrottle on. No pause is longer than maxPause.
	minThrottle = time.Millisecond
	maxThrottle = 100 * time.Millisecond
	maxPause    = 200 * time.Millisecond
	// maxStandBacks is after how many pauses a transaction stands in line, where its age gets it through.
	maxStandBacks = 4
)

// Throttle follows how often the transactions of one router abort each other. The zero value holds none back.
type Throttle struct {
	// pause is a transaction's first. It settles where about one attempt yields for every four that commit.
	pause time.Duration
}

func (th *Throttle) yielded()   { th.pause = min(th.pause+max(th.pause, minThrottle)/8, maxThrottle) }
func (th *Throttle) committed() { th.pause -= th.pause / 32 }

// standsBack reports whether the transaction is to pause if it cannot have a key.
func (t *Transaction) standsBack() bool {
	return t.throttle.pause >= minThrottle && t.standBacks < maxStandBacks
}

// standBack returns that pause.
func (t *Transaction) standBack() *route.Request {
	t.standBacks++
	return t.pause(waiting.Backoff{Min: max(t.throttle.pause, minThrottle), Max: maxPause}.After(t.standBacks))
}
