package sim

import (
	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
)

// groupFacts is all that has been seen of one group, on any node.
type groupFacts struct {
	leaders map[base.Term]base.Member
	votes   map[ballot]base.ReplicaID
	entries map[raft.EntryID]entryFacts
	// commits has the highest entry that the leader of each term is known to have committed.
	commits []commit
	applied map[base.Index]base.Term
	metas   map[base.Index]metaFacts
	digests map[base.Index]uint64
}

type ballot struct {
	voter base.ReplicaID
	term  base.Term
}

type entryFacts struct {
	previous base.Term
	digest   uint64
}

type commit struct {
	in    base.Term
	entry raft.EntryID
}

// stored is what one node's disk holds of one group.
type stored struct {
	hard raft.HardState
	base raft.EntryID
	// terms is those of the entries after base.
	terms []base.Term
	state apply.Meta
}

func (s *stored) last() base.Index { return s.base.Index + base.Index(len(s.terms)) }

// term returns that of the entry at index, or zero if the log does not have it.
func (s *stored) term(index base.Index) base.Term {
	switch {
	case index == s.base.Index:
		return s.base.Term
	case index < s.base.Index || index > s.last():
		return 0
	}
	return s.terms[index-s.base.Index-1]
}

func (s *stored) holds(id raft.EntryID) bool {
	return id.Index < s.base.Index || s.term(id.Index) == id.Term
}

func (o *oracle) group(id base.GroupID) *groupFacts {
	if o.groups[id] == nil {
		o.lastGroup = max(o.lastGroup, id)
		o.groups[id] = &groupFacts{
			leaders: map[base.Term]base.Member{}, votes: map[ballot]base.ReplicaID{}, entries: map[raft.EntryID]entryFacts{},
			applied: map[base.Index]base.Term{}, metas: map[base.Index]metaFacts{}, digests: map[base.Index]uint64{},
		}
	}
	return o.groups[id]
}

func (o *oracle) stored(node base.NodeID, group base.GroupID) *stored {
	if o.disks[node] == nil {
		o.disks[node] = map[base.GroupID]*stored{}
	}
	if o.disks[node][group] == nil {
		o.disks[node][group] = &stored{}
	}
	return o.disks[node][group]
}

// loaded checks that a restart finds what was made durable, and takes in the repairs that it made.
func (o *oracle) loaded(node base.NodeID, contents disk.Contents) {
	found := map[base.GroupID]*stored{}
	for _, r := range contents.Replicas {
		was, is := o.stored(node, r.Group), &stored{hard: r.Log.Hard, base: r.Log.Base}
		for _, info := range r.Log.Applied {
			is.terms = append(is.terms, info.Term)
		}
		for _, entry := range r.Log.Tail {
			is.terms = append(is.terms, entry.Term)
		}
		if r.State != nil {
			is.state = apply.MetaOf(r.State)
		}
		reset := r.State != nil && !was.holds(was.state.Applied)
		if reset {
			o.w.reach(startFinishedChange)
		}
		if is.state.Applied != was.state.Applied || !reset && (is.hard != was.hard || is.last() != was.last()) {
			o.w.fail("node %d stored %+v for shard %d, and found %+v", node, *was, r.Group, *is)
		}
		found[r.Group] = is
	}
	for group := range o.lastGroup {
		if was := o.stored(node, group+1); was.state.Group != 0 && found[group+1] == nil {
			o.w.fail("node %d lost shard %d in a restart", node, group+1)
		}
	}
	o.disks[node] = found
}

// written follows the log, and checks log matching: an entry's ID fixes it and all before it.
func (o *oracle) written(node base.NodeID, write logdb.Write) {
	s, g := o.stored(node, write.Group), o.group(write.Group)
	if write.Delete {
		*s = stored{state: s.state}
		return
	}
	if write.Hard != (raft.HardState{}) {
		if write.Hard.Term < s.hard.Term {
			o.w.fail("node %d's term in shard %d went from %d back to %d", node, write.Group, s.hard.Term, write.Hard.Term)
		}
		s.hard = write.Hard
	}
	if write.Reset.Index != 0 {
		s.base, s.terms = write.Reset, nil
	}
	for _, entry := range write.Entries {
		if entry.Index <= s.last() {
			o.w.reach(entryOverwritten)
		}
		s.terms = append(s.terms[:entry.Index-s.base.Index-1], entry.Term)
		facts := entryFacts{s.term(entry.Index - 1), xxhash.Sum64(wire.AppendEntry(nil, entry))}
		if known, seen := g.entries[entry.EntryID]; seen && known != facts {
			o.w.fail("log matching: shard %d has two entries %v, or two pasts for it", write.Group, entry.EntryID)
		}
		g.entries[entry.EntryID] = facts
	}
	if write.Truncate.Index > s.base.Index {
		o.w.reach(logTruncated)
		s.base, s.terms = write.Truncate, s.terms[write.Truncate.Index-s.base.Index:]
	}
	if s.state.Group != 0 && s.base.Index > s.state.Applied.Index {
		o.w.fail("node %d's log of shard %d starts after %d, past its checkpoint at %d", node, write.Group, s.base.Index, s.state.Applied.Index)
	}
}

// sent checks that a message promises nothing that its sender's disk does not hold.
func (o *oracle) sent(m *wire.Envelope) {
	o.stir(m.Group)
	s := o.stored(m.From.Node, m.Group)
	if m.Kind != raft.MsgPreVote && m.Kind != raft.MsgPreVoteReply && m.Term > s.hard.Term {
		o.w.fail("node %d spoke in term %d of shard %d before that was durable", m.From.Node, m.Term, m.Group)
	}
	switch {
	case m.Kind == raft.MsgAppend || m.Kind == raft.MsgHeartbeat:
		o.leads(m, s)
	case m.Kind == raft.MsgVote:
		o.votes(m, s, m.From.Replica)
	case m.Kind == raft.MsgVoteReply && !m.Refused:
		o.votes(m, s, m.To.Replica)
	case m.Kind == raft.MsgAppendReply && !m.Refused && m.Term == s.hard.Term && m.Log.Index > s.last():
		o.w.fail("node %d acknowledged entry %d of shard %d with only %d synced", m.From.Node, m.Log.Index, m.Group, s.last())
	}
}

func (o *oracle) votes(m *wire.Envelope, s *stored, choice base.ReplicaID) {
	g, b := o.group(m.Group), ballot{m.From.Replica, m.Term}
	if earlier := g.votes[b]; earlier != 0 && earlier != choice || s.hard.Term == m.Term && s.hard.Vote != choice {
		o.w.fail("replica %d of shard %d voted for %d in term %d, after voting for %d and with %+v durable", b.voter, m.Group, choice, m.Term, earlier, s.hard)
	}
	g.votes[b] = choice
	if s.state.Group == 0 {
		o.w.reach(emptyReplicaVoted)
	}
}

// leads checks that a term has one leader, which holds all that earlier terms committed.
func (o *oracle) leads(m *wire.Envelope, s *stored) {
	g := o.group(m.Group)
	switch leader, known := g.leaders[m.Term]; {
	case known && leader != m.From:
		o.w.fail("shard %d has two leaders in term %d: %v and %v", m.Group, m.Term, leader, m.From)
	case !known:
		g.leaders[m.Term] = m.From
		for _, c := range g.commits {
			if c.in < m.Term && !s.holds(c.entry) {
				o.w.fail("leader completeness: %v leads shard %d in term %d without entry %v, committed in term %d", m.From, m.Group, m.Term, c.entry, c.in)
			}
		}
	}
	// A later leader may have rewritten the durable log by the time that this message leaves.
	entry := raft.EntryID{Index: m.Commit, Term: s.term(m.Commit)}
	if entry.Term == 0 || s.hard.Term != m.Term {
		return
	}
	if last := len(g.commits) - 1; last < 0 || g.commits[last].in != m.Term {
		g.commits = append(g.commits, commit{m.Term, entry})
	} else if entry.Index > g.commits[last].entry.Index {
		g.commits[last].entry = entry
	}
}

// applies checks that an entry is synced here, and is the one that others applied at its index.
func (o *oracle) applies(node base.NodeID, group base.GroupID, entry raft.EntryID) {
	g, s := o.group(group), o.stored(node, group)
	if term, seen := g.applied[entry.Index]; seen && term != entry.Term {
		o.w.fail("shard %d applied entry %d of term %d on node %d, and of term %d elsewhere", group, entry.Index, entry.Term, node, term)
	}
	g.applied[entry.Index] = entry.Term
	if !s.holds(entry) {
		o.w.fail("node %d applied entry %v of shard %d, which it has not synced", node, entry, group)
	}
}
