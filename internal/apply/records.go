package apply

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// maxRecordsBytes bounds a shard's reply records. Past it the horizon moves early, which can cost a retry its
	// answer but never runs a command twice. Replicas must agree on this value, on the two overheads and on
	// maxErrorBytes, so they change only with the log's format version.
	maxRecordsBytes = 64 << 20
	recordOverhead  = 128
	replyOverhead   = 40
)

// record is a reply record: it holds the results of one client's commands, for as long as the client may retry
// them.
type record struct {
	wire.Record
	client base.ClientID
	// place is the record's index in records.byBirth.
	place int
}

func (r *record) search(seq base.Seq) (int, bool) {
	if n := len(r.Replies); n == 0 || r.Replies[n-1].Seq < seq {
		return n, false
	}
	return slices.BinarySearchFunc(r.Replies, seq, func(r wire.Reply, seq base.Seq) int { return cmp.Compare(r.Seq, seq) })
}

// insert adds a reply in its place.
func (r *record) insert(seq base.Seq, result wire.Result) {
	i, _ := r.search(seq)
	r.Replies = slices.Insert(r.Replies, i, wire.Reply{Seq: seq, Result: result})
}

func repliesSize(replies []wire.Reply) int {
	size := 0
	for _, reply := range replies {
		size += replyOverhead + weight(reply.Result)
	}
	return size
}

// records holds a shard's reply records, which make commands apply at most once.
type records struct {
	byClient map[base.ClientID]*record
	byBirth  birthHeap
	bytes    int
	// unsaved holds the clients whose records changed or expired since the last checkpoint.
	unsaved map[base.ClientID]struct{}
}

func (rs *records) add(client base.ClientID, stored wire.Record) *record {
	if rs.byClient == nil {
		rs.byClient = map[base.ClientID]*record{}
	}
	r := &record{Record: stored, client: client}
	rs.byClient[client] = r
	heap.Push(&rs.byBirth, r)
	rs.bytes += recordOverhead + repliesSize(r.Replies)
	return r
}

// of returns a client's record, which it makes if there is none.
func (rs *records) of(client base.ClientID) *record {
	if r := rs.byClient[client]; r != nil {
		return r
	}
	return rs.add(client, wire.Record{})
}

// remember adds the reply to a command that has just run.
func (rs *records) remember(r *record, seq base.Seq, birth base.Time, result wire.Result) {
	r.insert(seq, result)
	r.Birth = max(r.Birth, birth)
	rs.bytes += replyOverhead + weight(result)
}

// settle is called after replies were added to r. It drops those below lowWater, which the client will never ask
// for again.
func (rs *records) settle(r *record, lowWater base.Seq) {
	r.LowWater = max(r.LowWater, lowWater)
	done, _ := r.search(r.LowWater)
	rs.bytes -= repliesSize(r.Replies[:done])
	if done*2 >= len(r.Replies) {
		r.Replies = slices.Delete(r.Replies, 0, done) // This reuses the array, and moves no more than it drops.
	} else {
		clear(r.Replies[:done])
		r.Replies = r.Replies[done:]
	}
	heap.Fix(&rs.byBirth, r.place)
	rs.touch(r.client)
}

func (rs *records) touch(client base.ClientID) {
	if rs.unsaved == nil {
		rs.unsaved = map[base.ClientID]struct{}{}
	}
	rs.unsaved[client] = struct{}{}
}

// expire forgets the records in which every command was born before the horizon, and then the oldest others until
// the rest fit their budget. It returns the horizon, raised past every birth that it forgot.
func (rs *records) expire(horizon base.Time) base.Time {
	for len(rs.byBirth) > 0 && (rs.byBirth[0].Birth < horizon || rs.bytes > maxRecordsBytes) {
		r := rs.byBirth[0]
		heap.Pop(&rs.byBirth)
		horizon = max(horizon, r.Birth+1)
		delete(rs.byClient, r.client)
		rs.bytes -= recordOverhead + repliesSize(r.Replies)
		rs.touch(r.client)
	}
	return horizon
}

// clone returns a copy in which every record is marked as unsaved, for a new shard to store as its own.
func (rs *records) clone() records {
	var c records
	for _, r := range rs.byBirth {
		copied := r.Record
		copied.Replies = slices.Clone(r.Replies)
		c.add(r.client, copied)
		c.touch(r.client)
	}
	return c
}

// unite adds the reply records of a shard that is being merged in. Two shards never ran the same command, but both
// may have inherited its reply from a parent, so duplicates are dropped.
func (rs *records) unite(other *records) {
	for _, theirs := range other.byBirth {
		r := rs.of(theirs.client)
		rs.bytes -= repliesSize(r.Replies)
		r.Replies = slices.Concat(r.Replies, theirs.Replies)
		slices.SortFunc(r.Replies, func(a, b wire.Reply) int { return cmp.Compare(a.Seq, b.Seq) })
		r.Replies = slices.CompactFunc(r.Replies, func(a, b wire.Reply) bool { return a.Seq == b.Seq })
		rs.bytes += repliesSize(r.Replies)
		r.Birth = max(r.Birth, theirs.Birth)
		rs.settle(r, theirs.LowWater)
	}
}

// birthHeap is a heap whose top is the record that expires first.
type birthHeap []*record

func (h birthHeap) Len() int           { return len(h) }
func (h birthHeap) Less(i, j int) bool { return h[i].Birth < h[j].Birth }

func (h birthHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *birthHeap) Push(x any) {
	r, _ := x.(*record)
	r.place = len(*h)
	*h = append(*h, r)
}

func (h *birthHeap) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return r
}
