package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

const spaceName = "tallies"

// keyName includes the empty key, and bytes that stored keys must escape.
func keyName(i int) string {
	if i == 0 {
		return ""
	}
	return fmt.Sprintf("k%c%d", "\x00a\x7f"[i%3], i)
}

func (w *world) startWorkers() {
	w.history.working = w.workers
	for i := range w.workers {
		w.work(w.clients[i%len(w.clients)])
	}
	w.clients[0].keepReleasing()
}

func (w *world) stopWorkers() {
	w.history.stopping = true
	w.within("finish the last calls", func() bool { return w.history.working == 0 })
	w.within("write and read every key at the end", w.probeKeys())
}

// work makes one call after another, with pauses.
func (w *world) work(c *client) {
	if w.history.stopping {
		w.history.working--
		return
	}
	next := func(bool) { w.after(w.about(w.think), func() { w.work(c) }) }
	i := w.rand.IntN(w.keys)
	switch roll := w.rand.IntN(100); {
	case roll < 5 && i%2 == 1: // even keys are never reset, so no lost write can hide behind one
		c.command(opReset, keyName(i), w.patience, next)
	case roll < 50:
		c.command(opAdd, keyName(i), w.patience, next)
	case roll < 54:
		c.command(opSpoil, keyName(i), w.patience, next)
	case roll < 58:
		c.scan(next)
	case roll < 64:
		c.command(opLook, keyName(i), w.patience, next)
	default:
		read := pick(w.rand, sharddpb.Read_READ_LINEARIZABLE, sharddpb.Read_READ_LINEARIZABLE, sharddpb.Read_READ_LINEARIZABLE,
			sharddpb.Read_READ_LOG, sharddpb.Read_READ_STALE)
		if w.leases && w.chance(0.6) {
			read = sharddpb.Read_READ_LEASE
		}
		c.query(keyName(i), read, w.patience, next)
	}
}

// probeKeys starts to write and then read every key, and returns a test of whether that is done.
func (w *world) probeKeys() func() bool {
	left := w.keys
	patience := 10 * w.electionTimeout()
	for i := range w.keys {
		c := w.clients[i%len(w.clients)]
		var write, read func(bool)
		write = func(written bool) {
			if written {
				read(false)
			} else {
				w.after(w.about(w.think), func() { c.command(opAdd, keyName(i), patience, write) })
			}
		}
		read = func(answered bool) {
			if answered {
				left--
			} else {
				w.after(w.about(w.think), func() { c.query(keyName(i), sharddpb.Read_READ_LINEARIZABLE, patience, read) })
			}
		}
		write(false)
	}
	return func() bool { return left == 0 }
}

func (c *client) command(op, key string, patience time.Duration, then func(answered bool)) {
	id := c.begin(op, key)
	request := route.Request{Kind: route.Command, Space: spaceName, Machine: machineName, Operation: op, Key: key,
		Argument: strconv.AppendInt(nil, int64(id), 10)}
	c.call(request, patience, func(outcome route.Outcome) { then(c.finish(id, outcome.Result, outcome.Err)) })
}

func countRequest(kind route.Kind, read sharddpb.Read) route.Request {
	return route.Request{Kind: kind, Space: spaceName, Machine: machineName, Operation: opCount, Argument: []byte("{}"), Read: read}
}

func (c *client) query(key string, read sharddpb.Read, patience time.Duration, then func(answered bool)) {
	id, request := c.begin(opCount, key), countRequest(route.Query, read)
	request.Key, c.history.calls[id].stale = key, read == sharddpb.Read_READ_STALE
	c.call(request, patience, func(outcome route.Outcome) { then(c.finish(id, outcome.Result, outcome.Err)) })
}

// scan walks the whole space. It counts as a read of every key, which is zero if the walk missed it.
func (c *client) scan(then func(answered bool)) {
	first := callID(len(c.history.calls))
	for i := range c.keys {
		c.begin(opCount, keyName(i))
	}
	request, found := countRequest(route.Page, sharddpb.Read_READ_LINEARIZABLE), map[string][]byte{}
	request.Scan = &route.Scan{}
	var turn func(route.Outcome)
	turn = func(outcome route.Outcome) {
		if outcome.Err != nil {
			then(false)
			return
		}
		for _, row := range request.Scan.Rows {
			if isErrandKey(row.Key) {
				continue
			}
			if found[row.Key] != nil || row.Err != nil || string(row.Result) == "0" {
				c.fail("a scan returned key %q twice, or empty: %q, %v", row.Key, row.Result, row.Err)
			}
			found[row.Key] = row.Result
		}
		if !request.Scan.Done {
			if rows := request.Scan.Rows; len(rows)%2 == 1 {
				// It goes on as another scan would, from the last key alone.
				request.Scan = &route.Scan{After: &rows[len(rows)-1].Key}
			}
			c.call(request, c.patience, turn)
			return
		}
		for i := range c.keys {
			if found[keyName(i)] == nil {
				found[keyName(i)] = []byte("0")
			}
			c.finish(first+callID(i), found[keyName(i)], nil)
		}
		c.reach(scanFinished)
		then(true)
	}
	c.call(request, c.patience, turn)
}
