package raft_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// cluster plays the caller of a group of replicas: their disks, appliers and network. It takes no
// step by itself, so that scripts and the random test can choose the order.
type cluster struct {
	opts     raft.Options
	fatalf   func(format string, args ...any)
	replicas []*replica
	network  []packet
	offers   []offer
	history
}

// packet keeps a copy of a message's entries, to show that the core never changes those it sent.
type packet struct {
	raft.Message
	sent []raft.Entry
}

// state is what applying the log builds.
type state struct {
	last   raft.EntryID
	config base.Config
	digest uint64
}

// offer is a snapshot on its way.
type offer struct {
	from   *replica
	sender *raft.Raft
	to     base.Member
	term   base.Term
	state  state
}

type write struct {
	raft.Write
	seq    raft.WriteSeq
	issued []raft.Entry
}

type storedLog struct {
	hard    raft.HardState
	base    raft.EntryID
	entries []raft.Entry
}

func (l *storedLog) last() base.Index { return l.base.Index + base.Index(len(l.entries)) }

// id is zero outside the log.
func (l *storedLog) id(index base.Index) raft.EntryID {
	switch {
	case index < l.base.Index || index > l.last():
		return raft.EntryID{}
	case index == l.base.Index:
		return l.base
	}
	return l.entries[index-l.base.Index-1].EntryID
}

func (l *storedLog) covers(id raft.EntryID) bool {
	return id.Index < l.base.Index || l.id(id.Index) == id
}

func (l *storedLog) write(w raft.Write) {
	if w.Hard != (raft.HardState{}) {
		l.hard = w.Hard
	}
	if w.Reset != (raft.EntryID{}) {
		l.base, l.entries = w.Reset, nil
	}
	if len(w.Entries) > 0 {
		l.entries = slices.Concat(l.entries[:w.Entries[0].Index-l.base.Index-1], w.Entries)
	}
	if w.Truncate != (raft.EntryID{}) {
		l.base, l.entries = w.Truncate, l.entries[w.Truncate.Index-l.base.Index:]
	}
}

// replica's disk and checkpoint outlive a crash.
type replica struct {
	id         base.Member
	disk       storedLog
	checkpoint state
	process
}

type process struct {
	*raft.Raft // nil while it is down
	// log is the disk as it will be once writes are made.
	log     storedLog
	writes  []write
	state   state
	fetches []raft.Fetch
	// staged is a snapshot that has arrived, and installing means that BeginInstall was called.
	staged     *offer
	installing bool
	lastRead   raft.ReadID
	reads      []read
	answers    []raft.ReadState
	// seen is from the last check.
	seen raft.Status
}

// read must see everything up to floor, which was committed before it was asked.
type read struct {
	id    raft.ReadID
	floor base.Index
}

func name(m base.Member) string {
	if uint64(m.Node) == uint64(m.Replica) {
		return fmt.Sprintf("n%d", m.Node)
	}
	return fmt.Sprintf("n%d.%d", m.Node, m.Replica)
}

func newCluster(opts raft.Options, voters []base.Member, fatalf func(string, ...any)) *cluster {
	c := &cluster{opts: opts, fatalf: fatalf, history: newHistory()}
	first := state{
		last:   raft.EntryID{Index: base.InitialIndex, Term: base.InitialTerm},
		config: base.Config{Index: base.InitialIndex, Voters: voters, NextReplica: base.ReplicaID(len(voters) + 1)},
	}
	for _, m := range voters {
		r := c.replica(m)
		r.state, r.checkpoint = first, first
		r.Restore(first.last, first.config)
		c.flush(r)
	}
	return c
}

func testOptions(seed uint64) raft.Options {
	return raft.Options{
		ElectionTicks: 10, MaxAppendBytes: 1 << 20, MaxInflightBytes: 1 << 20,
		MaxUncommittedBytes: 1 << 20, MaxBacklogBytes: 1 << 20, Rand: rand.New(rand.NewPCG(seed, 0)),
	}
}

// replica starts one with no state if m is new, as a node does when it is first spoken to.
func (c *cluster) replica(m base.Member) *replica {
	for _, r := range c.replicas {
		if r.id == m {
			return r
		}
	}
	r := &replica{id: m}
	c.replicas = append(c.replicas, r)
	c.start(r)
	return r
}

func (r *replica) up() bool { return r.Raft != nil }

func (r *replica) crash() { r.process = process{} }

func (c *cluster) start(r *replica) {
	at := r.checkpoint.last
	if r.disk.id(at.Index) != at { // the crash came between an ingest and its reset
		r.disk.base, r.disk.entries = at, nil
	}
	applied := at.Index - r.disk.base.Index
	stored := raft.Stored{Hard: r.disk.hard, Base: r.disk.base, Tail: r.disk.entries[applied:]}
	for _, e := range r.disk.entries[:applied] {
		stored.Applied = append(stored.Applied, raft.EntryInfo{Term: e.Term, Size: e.Size()})
	}
	r.process = process{
		Raft: raft.New(&c.opts, r.id, r.checkpoint.config, stored),
		log:  r.disk, state: r.checkpoint, lastRead: raft.ReadID(c.opts.Rand.Uint64() >> 1),
	}
}

// flush takes r's effects and checks them. It reports whether there were any.
func (c *cluster) flush(r *replica) bool {
	var out raft.Ready
	r.Ready(&out)
	if out.WriteSeq != 0 {
		r.writes = append(r.writes, write{Write: out.Write, seq: out.WriteSeq, issued: slices.Clone(out.Write.Entries)})
		r.log.write(out.Write)
		c.checkLogMatching(r, out.Write.Entries)
	}
	c.checkStatus(r)
	for _, m := range out.Messages {
		c.checkDurable(r, m)
		c.network = append(c.network, packet{Message: m, sent: slices.Clone(m.Entries)})
	}
	for _, answer := range out.Reads {
		c.checkRead(r, answer)
		r.answers = append(r.answers, answer)
	}
	for _, to := range out.Snapshots {
		c.offers = append(c.offers, offer{from: r, sender: r.Raft, to: to, term: r.Status().Term, state: r.checkpoint})
	}
	r.fetches = append(r.fetches, out.Fetches...)
	return out.WriteSeq != 0 || len(out.Messages)+len(out.Snapshots)+len(out.Fetches) > 0
}

func (c *cluster) deliver(p packet) {
	c.checkUnchanged(p.Entries, p.sent)
	if r := c.replica(p.To); r.up() {
		before := r.Status()
		r.Step(p.Message)
		c.checkCommit(r, before)
	}
}

// persist makes r's oldest n writes durable without telling it, and returns the last one's number.
func (c *cluster) persist(r *replica, n int) (seq raft.WriteSeq) {
	for _, w := range r.writes[:n] {
		c.checkUnchanged(w.Entries, w.issued)
		r.disk.write(w.Write)
		seq = w.seq
	}
	r.writes = r.writes[n:]
	return seq
}

func (c *cluster) sync(r *replica, n int) bool {
	before := r.Status()
	r.Synced(c.persist(r, n))
	c.checkCommit(r, before)
	return n > 0
}

func (c *cluster) apply(r *replica, maxBytes int) bool {
	entries := r.Applicable(maxBytes)
	for _, e := range entries {
		h := fnv.New64a()
		_, _ = fmt.Fprint(h, r.state.digest, e.EntryID, e.Kind, e.Data)
		next := state{last: e.EntryID, config: r.state.config, digest: h.Sum64()}
		if e.Kind == raft.EntryConfig {
			next.config = *e.Config
		}
		c.checkApply(r, next)
		r.state = next
		r.Applied(e.Index)
	}
	return len(entries) > 0
}

// truncate takes a checkpoint and discards the log up to index, or up to the checkpoint.
func (r *replica) truncate(index base.Index) {
	if !r.installing {
		r.checkpoint = r.state
		r.Truncate(min(index, r.state.last.Index))
	}
}

func (r *replica) fetch() bool {
	fetches := r.fetches
	r.fetches = nil
	for _, f := range fetches {
		var entries []raft.Entry
		for i, size := f.From, 0; i > r.disk.base.Index && i <= f.Through && size <= f.MaxBytes; i++ {
			e := r.disk.entries[i-r.disk.base.Index-1]
			entries, size = append(entries, e), size+e.Size()
		}
		r.Fetched(f, entries)
	}
	return len(fetches) > 0
}

func (c *cluster) read(r *replica) error {
	r.lastRead++
	if err := r.ReadIndex(r.lastRead); err != nil {
		return err
	}
	r.reads = append(r.reads, read{id: r.lastRead, floor: c.highest()})
	return nil
}

// stream ends the sending of a snapshot, and reports whether the receiver took it.
func (c *cluster) stream(o offer, arrives bool) bool {
	var index base.Index
	if r := c.replica(o.to); arrives && r.up() && r.staged == nil && r.WantsSnapshot(o.from.id, o.term, o.state.last) {
		r.staged, index = &o, o.state.last.Index
	}
	if o.from.Raft == o.sender {
		o.sender.SnapshotSent(o.to, index)
	}
	return index != 0
}

// install takes the next step with r's staged snapshot, if it can.
func (r *replica) install() bool {
	o := r.staged
	switch {
	case o == nil:
		return false
	case !r.installing && !r.WantsSnapshot(o.from.id, o.term, o.state.last):
		r.staged = nil
	case !r.installing:
		r.BeginInstall()
		r.installing = true
	case !r.Durable():
		return false
	default:
		r.state, r.checkpoint, r.staged, r.installing = o.state, o.state, nil, false
		r.Restore(o.state.last, o.state.config)
	}
	return true
}
