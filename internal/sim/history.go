package sim

import (
	"errors"
	"math"
	"strconv"

	"github.com/anishathalye/porcupine"

	"github.com/shardd/shardd/internal/calling"
)

// history is every call as its client saw it.
type history struct {
	calls    []call
	answered int
	// moment orders starts and ends more finely than the clock does.
	moment int64

	working  int
	stopping bool
}

type call struct {
	op, key    string
	stale      bool
	start, end int64
	ending     ending
	result     int
}

type ending uint8

const (
	unknown ending = iota
	answered
	notApplied
)

func (c *client) begin(op, key string) callID {
	h := &c.history
	h.moment++
	h.calls = append(h.calls, call{op: op, key: key, start: h.moment, end: math.MaxInt64})
	c.say("client %d starts call %d: %s %q", c.place, len(h.calls)-1, op, key)
	return callID(len(h.calls) - 1)
}

// finish records how a call ended, and reports whether it got a result.
func (c *client) finish(id callID, result []byte, err error) bool {
	h := &c.history
	h.moment++
	call := &h.calls[id]
	c.say("client %d ends call %d: %s %v", c.place, id, result, err)
	c.mix(result)
	_, machines := errors.AsType[*calling.Failure](err)
	switch refused, uncertain := errors.Is(err, calling.ErrNotApplied), errors.Is(err, calling.ErrUnknownOutcome); {
	case err == nil && call.op != opSpoil:
		call.result, err = strconv.Atoi(string(result))
		c.must(err)
		call.ending, call.end = answered, h.moment
		h.answered++
	case machines && call.op == opSpoil && !refused && !uncertain:
		c.reach(handlerFailed)
	case refused && !uncertain && !machines:
		c.reach(callNotApplied)
		call.ending = notApplied
	case uncertain && !refused && !machines && call.op != opCount:
		c.reach(callOutcomeUnknown)
	default:
		c.fail("call %d, %s %q, ended with result %q and error %v", id, call.op, call.key, result, err)
	}
	return call.ending == answered
}

// checkHistory holds what clients were told against what ran, and has porcupine look for an order.
func (w *world) checkHistory() {
	byKey, highest := map[string][]porcupine.Operation{}, map[string]int{}
	for id, c := range w.history.calls {
		ran, didRun := w.oracle.executions[callID(id)]
		writes := c.op == opAdd || c.op == opReset
		switch {
		case didRun && c.ending == notApplied:
			w.fail("call %d was applied, and its client was told that it was not", id)
		case writes && c.ending == answered && (!didRun || ran.result() != c.result):
			w.fail("call %d was acknowledged with %d, but what ran was %+v", id, c.result, ran)
		case didRun && c.ending == unknown:
			w.reach(unknownCallApplied)
			c.result = ran.result()
		case c.ending != answered || c.stale:
			continue
		}
		highest[c.key] = max(highest[c.key], ran.after)
		byKey[c.key] = append(byKey[c.key], porcupine.Operation{Input: c.op, Output: c.result, Call: c.start, Return: c.end})
	}
	for id, c := range w.history.calls {
		if c.stale && c.ending == answered && (c.result < 0 || c.result > highest[c.key]) {
			w.fail("stale read %d of key %q returned %d, which the key never held", id, c.key, c.result)
		}
	}
	for i := range w.keys {
		if !porcupine.CheckOperations(tallyModel(), byKey[keyName(i)]) {
			w.fail("the history of key %q is not linearizable", keyName(i))
		}
	}
}

func tallyModel() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, op, result any) (bool, any) {
			count, _ := state.(int)
			switch op {
			case opAdd:
				return result == count+1, count + 1
			case opReset:
				return result == count, 0
			default:
				return result == count, count
			}
		},
	}
}
