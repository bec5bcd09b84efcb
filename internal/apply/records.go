package apply

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// maxRecordsBytes bounds a shard's reply records. Past it the horizon moves early, which can cost a retry its
	// answer but never runs a command twice. Replicas must agree on this value, on the two overheads and on
	// maxErrorBytes, so they change only with the log's format version.
	maxRecordsBytes = 64 << 20
	recordOverhead  = 128
	replyOverhead   = 40

	// recordMemory and replyMemory are about what a record and a reply take in memory, results aside.
	recordMemory = 160
	replyMemory  = 64
)

// record is a reply record: it holds the results of one client's commands, for as long as the client may retry
// them. Its exported fields are those of wire.Record.
type record struct {
	LowWater base.Seq
	Birth    base.Time
	Replies  []reply
	client   base.ClientID
	// place is the record's index in records.byBirth.
	place int
}

// reply is one command's result.
type reply struct {
	wire.Reply
	// storedBytes is not zero if Value has left memory for a checkpoint. It is then that value's size.
	storedBytes int
}

func (r *reply) weight() int {
	if r.storedBytes > 0 && !worded(r.Result) {
		return r.storedBytes
	}
	return weight(r.Result)
}

func (r *record) search(seq base.Seq) (int, bool) {
	if n := len(r.Replies); n == 0 || r.Replies[n-1].Seq < seq {
		return n, false
	}
	return slices.BinarySearchFunc(r.Replies, seq, func(r reply, seq base.Seq) int { return cmp.Compare(r.Seq, seq) })
}

// insert adds a reply in its place, and returns that.
func (r *record) insert(seq base.Seq, result wire.Result) int {
	i, _ := r.search(seq)
	r.Replies = slices.Insert(r.Replies, i, reply{Reply: wire.Reply{Seq: seq, Result: result}})
	return i
}

// records holds a shard's reply records, which make commands apply at most once.
//
// Which records a shard has is the same on every replica. How much of them is in memory is each replica's own affair,
// and changes no outcome: see storedrecords.go.
type records struct {
	// byClient and byBirth hold the records that are in memory.
	byClient map[base.ClientID]*record
	byBirth  birthHeap
	// replies counts their replies, and resultBytes the results that are in memory too.
	replies, resultBytes int
	// bytes counts all the shard's records against maxRecordsBytes, in memory or not.
	bytes int
	// unsaved holds the clients whose records changed or expired since the last checkpoint.
	unsaved map[base.ClientID]struct{}
	// saving holds what that checkpoint took, and shadows the state DB until it is durable.
	saving *recordChanges
	// donor is the other shard of a split or a merge, under which some results are stored until the next checkpoint.
	donor  base.GroupID
	absent absentRecords
}

// hold puts a record in memory. It leaves bytes alone, and returns what the record counts for there.
func (rs *records) hold(r *record) int {
	if rs.byClient == nil {
		rs.byClient = map[base.ClientID]*record{}
	}
	rs.byClient[r.client] = r
	heap.Push(&rs.byBirth, r)
	return recordOverhead + rs.count(r.Replies, +1)
}

// count adds replies to those in memory or, if sign is negative, takes them away. It returns the change that bytes
// needs if they also come or go for the shard.
func (rs *records) count(replies []reply, sign int) (bytes int) {
	for i := range replies {
		bytes += replyOverhead + replies[i].weight()
		rs.resultBytes += sign * len(replies[i].Value)
	}
	rs.replies += sign * len(replies)
	return sign * bytes
}

// of returns a client's record, which it makes if there is none. If it may be absent, find must have been called.
func (rs *records) of(client base.ClientID) *record {
	r := rs.byClient[client]
	if r == nil {
		r = &record{client: client}
		rs.bytes += rs.hold(r)
	}
	return r
}

// remember adds the reply to a command that has just run.
func (rs *records) remember(r *record, seq base.Seq, birth base.Time, result wire.Result) {
	i := r.insert(seq, result)
	r.Birth = max(r.Birth, birth)
	rs.bytes += rs.count(r.Replies[i:i+1], +1)
}

// settle is called after replies were added to r. It drops those below lowWater, which the client will never ask
// for again.
func (rs *records) settle(r *record, lowWater base.Seq) {
	r.LowWater = max(r.LowWater, lowWater)
	done, _ := r.search(r.LowWater)
	rs.bytes += rs.count(r.Replies[:done], -1)
	if done*4 >= len(r.Replies) {
		r.Replies = slices.Delete(r.Replies, 0, done) // This reuses the array, and moves at most three for each that it drops.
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
// the rest fit their budget. It returns the horizon, raised past every birth that it forgot. It stops where an absent
// record may be the oldest.
func (rs *records) expire(horizon base.Time) base.Time {
	for len(rs.byBirth) > 0 && (rs.byBirth[0].Birth < horizon || rs.bytes > maxRecordsBytes) {
		r := rs.byBirth[0]
		if rs.absent.any && rs.absent.bornFrom < r.Birth {
			break
		}
		heap.Pop(&rs.byBirth)
		horizon = max(horizon, r.Birth+1)
		delete(rs.byClient, r.client)
		rs.bytes += rs.count(r.Replies, -1) - recordOverhead
		rs.touch(r.client)
	}
	return horizon
}

// expireRecords ends an entry. It reads in as many absent records as it takes to expire all that must go.
func (t *tx) expireRecords() {
	rs, m := &t.shard.records, &t.shard.meta
	m.Horizon = rs.expire(m.Horizon)
	for t.fault == nil && rs.absent.any && (rs.absent.bornFrom < m.Horizon || rs.bytes > maxRecordsBytes) {
		t.fault = rs.readOldest(t.db, m.Group)
		m.Horizon = rs.expire(m.Horizon)
	}
}

// clone returns a copy in which every record is marked as unsaved, for a new shard to store as its own. group is the
// shard that has rs, none of which may be absent.
func (rs *records) clone(group base.GroupID) records {
	rs.mustBeWhole(group)
	c := records{donor: group}
	for _, r := range rs.byBirth {
		c.bytes += c.hold(&record{LowWater: r.LowWater, Birth: r.Birth, Replies: slices.Clone(r.Replies), client: r.client})
		c.touch(r.client)
	}
	return c
}

// unite adds the reply records of group, which is being merged in. Two shards never ran the same command, but both
// may have inherited its reply from a parent, so duplicates are dropped. Neither may have absent records.
func (rs *records) unite(other *records, group base.GroupID) {
	rs.mustBeWhole(group)
	other.mustBeWhole(group)
	rs.donor = group
	for _, theirs := range other.byBirth {
		r := rs.of(theirs.client)
		rs.bytes += rs.count(r.Replies, -1)
		r.Replies = slices.Concat(r.Replies, theirs.Replies)
		slices.SortFunc(r.Replies, func(a, b reply) int { return cmp.Compare(a.Seq, b.Seq) })
		r.Replies = slices.CompactFunc(r.Replies, func(a, b reply) bool { return a.Seq == b.Seq })
		rs.bytes += rs.count(r.Replies, +1)
		r.Birth = max(r.Birth, theirs.Birth)
		rs.settle(r, theirs.LowWater)
	}
}

// Load gives a new shard the reply records that were stored with its Meta, results and all.
func (s *Shard) Load(stored []statedb.Record) error {
	for _, one := range stored {
		r, err := decodeRecord(s.meta.Group, one.Client, one.Data)
		if err != nil {
			return err
		}
		s.records.bytes += s.records.hold(r)
	}
	return nil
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
