package sim

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/route"
)

const (
	// errandKeys is how many keys the errands use. The last one expires, and so has no follower.
	errandKeys   = 3
	errandSuffix = "/errand"
	forever      = time.Hour
)

// errands is the work that uses timers, waits and idempotency keys.
type errands struct {
	// last is the latest idempotency key.
	last int
	// followed is the count that each key's follower has seen.
	followed [errandKeys - 1]int
	busy     bool
}

func errandKey(i int) string { return keyName(i+1) + errandSuffix }

func isErrandKey(key string) bool { return strings.HasSuffix(key, errandSuffix) }

func errand(kind route.Kind, op string, key, argument int) route.Request {
	return route.Request{Kind: kind, Space: spaceName, Machine: machineName, Operation: op, Key: errandKey(key),
		Argument: strconv.AppendInt(nil, int64(argument), 10)}
}

func (w *world) startErrands() {
	for key := range w.errands.followed {
		w.follow(pick(w.rand, w.clients...), key)
	}
	w.runErrand()
}

// ask makes a call, and passes on its result or -1.
func (c *client) ask(request route.Request, patience time.Duration, then func(result int, err error)) {
	c.say("client %d starts %s %q %s", c.place, request.Operation, request.Key, request.Argument)
	c.call(request, patience, func(outcome route.Outcome) {
		c.say("client %d ends %s %q %s: %s %v", c.place, request.Operation, request.Key, request.Argument, outcome.Result, outcome.Err)
		if outcome.Err == nil {
			result, err := strconv.Atoi(string(outcome.Result))
			c.must(err)
			then(result, nil)
			return
		}
		if _, machines := errors.AsType[*calling.Failure](outcome.Err); machines {
			c.fail("%s on key %q failed: %v", request.Operation, request.Key, outcome.Err)
		}
		then(-1, outcome.Err)
	})
}

// follow waits for each change of a key's count in turn, with no deadline to hide a lost wake-up.
func (w *world) follow(c *client, key int) {
	seen, request := &w.errands.followed[key], errand(route.Query, opPeek, key, w.errands.followed[key])
	if w.chance(0.5) {
		request = errand(route.Command, opFollow, key, *seen)
	}
	c.ask(request, forever, func(count int, _ error) {
		*seen = max(*seen, count)
		w.after(w.about(w.think), func() { w.follow(c, key) })
	})
}

func (w *world) runErrand() {
	w.errands.busy = !w.history.stopping
	if !w.errands.busy {
		return
	}
	c, key, millis := pick(w.rand, w.clients...), w.rand.IntN(errandKeys), 1+int(w.about(w.electionTimeout()).Milliseconds())
	next := func(int, error) { w.after(w.about(2*w.think), w.runErrand) }
	switch roll := w.rand.IntN(10); {
	case roll < 4:
		w.giveTwice(key, next)
	case roll < 5:
		c.ask(errand(route.Command, opDisarm, key, 0), w.patience, next)
	case roll < 6:
		c.ask(errand(route.Command, opExpire, errandKeys-1, millis), w.patience, next)
	case roll < 7:
		c.ask(errand(route.Query, opAwait, key, millis), w.about(w.electionTimeout()), next)
	default:
		c.ask(errand(route.Command, opArm, key, millis), w.patience, next)
	}
}

// giveTwice makes a command, and later has any client make it again under the same idempotency key.
func (w *world) giveTwice(key int, then func(int, error)) {
	w.errands.last++
	request := errand(route.Command, opGive, key, w.errands.last)
	request.IdempotencyKey = fmt.Sprint("gift ", w.errands.last)
	pick(w.rand, w.clients...).ask(request, w.patience, func(first int, err error) {
		w.after(w.about(w.electionTimeout()), func() {
			pick(w.rand, w.clients...).ask(request, w.patience, func(second int, _ error) {
				if first < 0 || second < 0 {
					return
				}
				w.reach(idempotencyKeyRepeated)
				if first != second {
					w.fail("%q returned %d, and then %d", request.IdempotencyKey, first, second)
				}
			})
		})
		then(first, err)
	})
}

// finishErrands checks that timers fire with no call to prompt them, whatever clocks have done, and
// that no follower was left waiting for a change that has happened.
func (w *world) finishErrands() {
	w.within("finish the last errand", func() bool { return !w.errands.busy })
	left := errandKeys
	for key := range errandKeys {
		c, idle := pick(w.rand, w.clients...), time.Duration(w.tuning.SleepTicks+5)*w.tuning.Tick
		c.insist(errand(route.Command, opArm, key, int(idle.Milliseconds())), func(int) {
			c.insist(errand(route.Query, opAwait, key, int(forever.Milliseconds())), func(int) { left-- })
		})
	}
	w.within("fire the last timers", func() bool { return left == 0 })
	for key := range w.errands.followed {
		count := -1
		w.clients[0].insist(errand(route.Query, opPeek, key, -1), func(n int) { count = n })
		w.within("wake the follower of key "+errandKey(key), func() bool { return count >= 0 && w.errands.followed[key] >= count })
	}
}

func (c *client) insist(request route.Request, then func(result int)) {
	c.ask(request, forever, func(result int, err error) {
		if err == nil {
			then(result)
		} else {
			c.after(c.about(c.think), func() { c.insist(request, then) })
		}
	})
}
