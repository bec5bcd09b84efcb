package group

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// watches is the calls that wait for a key to change. Only a leader holds any, and they do not keep
// it awake. Whenever it could miss a change, it gives them all back to be routed again.
type watches struct {
	// These are nil while there are none.
	byKey, byEnd *btree.BTreeG[*watch]
	// dropped is the keys that the shard may still be watching for nobody.
	dropped []string
}

// watch is a request that has had its first receipt.
type watch struct {
	request
	key   string
	token uint64
	end   base.Time
}

func compareWatches(a, b *watch) int {
	return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.token, b.token))
}

func (w *watch) size() int { return 2 * (requestOverhead + len(w.key)) }

// first returns one of the key's watches, or nil.
func (ws *watches) first(key string) (first *watch) {
	if ws.byKey != nil {
		ws.byKey.AscendGreaterOrEqual(&watch{key: key}, func(w *watch) bool {
			if w.key == key {
				first = w
			}
			return false
		})
	}
	return first
}

// nextToEnd returns nil if there are no watches.
func (ws *watches) nextToEnd() (next *watch) {
	if ws.byEnd != nil {
		next, _ = ws.byEnd.Min()
	}
	return next
}

// takeDropped returns the keys for the next job to stop watching.
func (ws *watches) takeDropped() []string {
	dropped := slices.DeleteFunc(ws.dropped, func(key string) bool { return ws.first(key) != nil })
	ws.dropped = nil
	return dropped
}

// watched takes a job's look at a watch's key.
func (r *Replica) watched(q request, found apply.Watched) {
	asked := q.parcel.GetWatch()
	w := &watch{q, string(asked.GetKey()), asked.GetToken(), r.env.Now.Add(time.Duration(asked.GetWaitUs()) * time.Microsecond)}
	switch {
	case found == apply.NotOwned:
		r.refuse(q, refusal.New(refusal.WrongShard, "shard %d does not own the key", r.group))
		return
	case found == apply.Changed:
		r.debug("key changed before its watch")
		r.send(q, &sharddpb.Receipt{})
		return
	case q.cancelled:
		r.send(q, &sharddpb.Receipt{})
	case r.seen.Role != raft.Leader:
		r.refuse(q, r.notLeader())
	case r.env.watchBytes+w.size() > r.env.WatchBytes:
		r.debug("too many watches")
		r.refuse(q, refusal.New(refusal.Busy, "node %s has more calls waiting for keys than its budget allows", r.env.Name))
	default:
		r.hold(w)
		return
	}
	r.watches.dropped = append(r.watches.dropped, w.key)
}

func (r *Replica) hold(w *watch) {
	r.cancelHeld(w.parcel.GetWatch())
	ws := &r.watches
	if ws.byKey == nil {
		const degree = 8
		ws.byKey = btree.NewG(degree, func(a, b *watch) bool { return compareWatches(a, b) < 0 })
		ws.byEnd = btree.NewG(degree, func(a, b *watch) bool { return a.end < b.end || a.end == b.end && compareWatches(a, b) < 0 })
	}
	ws.byKey.ReplaceOrInsert(w)
	ws.byEnd.ReplaceOrInsert(w)
	r.env.watchBytes += w.size()
	r.send(w.request, &sharddpb.Receipt{Held: true})
}

// endWatch sends a watch's second receipt.
func (r *Replica) endWatch(w *watch, receipt *sharddpb.Receipt) {
	ws := &r.watches
	ws.byKey.Delete(w)
	if ws.byEnd.Delete(w); ws.byEnd.Len() == 0 {
		ws.byKey, ws.byEnd = nil, nil
	}
	ws.dropped = append(ws.dropped, w.key)
	r.env.watchBytes -= w.size()
	receipt.Id = w.parcel.GetId()
	w.reply(receipt)
}

// cancelWatch ends a watch. A cancel is served at once and a watch waits for a job, so the watch may
// not be held yet.
func (r *Replica) cancelWatch(named *sharddpb.Watch) {
	r.cancelHeld(named)
	var running []read
	if r.running != nil {
		running = r.running.reads
	}
	for _, waiting := range [...][]read{r.reads.unconfirmed, r.reads.confirmed, running} {
		for i, q := range waiting {
			if w := q.parcel.GetWatch(); w != nil && w.GetToken() == named.GetToken() && bytes.Equal(w.GetKey(), named.GetKey()) {
				waiting[i].cancelled = true
			}
		}
	}
}

func (r *Replica) cancelHeld(named *sharddpb.Watch) {
	if r.watches.byKey == nil {
		return
	}
	if w, held := r.watches.byKey.Get(&watch{key: string(named.GetKey()), token: named.GetToken()}); held {
		r.debug("watch cancelled")
		r.endWatch(w, &sharddpb.Receipt{})
	}
}

func (r *Replica) wakeWatches(changed []string) {
	for _, key := range changed {
		for w := r.watches.first(key); w != nil; w = r.watches.first(key) {
			r.debug("watch woken")
			r.endWatch(w, &sharddpb.Receipt{})
		}
	}
}

func (r *Replica) expireWatches() {
	for w := r.watches.nextToEnd(); w != nil && w.end <= r.env.Now; w = r.watches.nextToEnd() {
		r.debug("watch ran out")
		r.endWatch(w, &sharddpb.Receipt{})
	}
}

func (r *Replica) refuseWatches(why *refusal.Error) {
	for w := r.watches.nextToEnd(); w != nil; w = r.watches.nextToEnd() {
		r.debug("watch given back")
		r.endWatch(w, r.refusing(why))
	}
}
