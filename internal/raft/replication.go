package raft

import "github.com/shardd/shardd/internal/base"

// Propose appends an EntryCommands or an EntryStructural, and returns its index. It keeps data.
func (r *Raft) Propose(kind EntryKind, data []byte) (base.Index, error) {
	if kind != EntryCommands && kind != EntryStructural {
		r.broken("proposing an entry of kind %d", kind)
	}
	e := Entry{Kind: kind, Data: data}
	if err := r.admit(e); err != nil {
		return 0, err
	}
	return r.appendOwn(e), nil
}

// admit returns why the leader cannot append an entry now, or nil. The bound on uncommitted bytes counts the
// whole log and not just this term's proposals, so it holds however often the leadership changes. Changes to
// the group are exempt, so that load cannot starve them. They come one at a time anyway.
func (r *Raft) admit(e Entry) error {
	uncommitted := r.LogBytes(r.log.commit)
	switch {
	case r.role != Leader:
		return ErrNotLeader
	case r.lead.transfer.active():
		return ErrTransferring
	case e.Kind != EntryCommands && r.changePending():
		return ErrChangePending
	case e.Kind == EntryCommands && uncommitted > 0 && uncommitted+e.Size() > r.opts.MaxUncommittedBytes:
		return ErrBusy
	}
	return nil
}

func (r *Raft) appendOwn(e Entry) base.Index {
	r.Wake()
	e.EntryID = EntryID{Index: r.log.last() + 1, Term: r.hard.Term}
	r.log.append(e)
	if e.Kind != EntryCommands {
		r.lead.change = e.Index
	}
	return e.Index
}

// replicate sends each follower what it is due.
func (r *Raft) replicate() {
	for i := range r.lead.peers {
		p := &r.lead.peers[i]
		if p.mode == replicating {
			r.sendEntries(p)
		}
		if p.due {
			// The base is as far back as a probe can go. A refusal there calls for a snapshot.
			p.next = max(p.next, r.log.base.Index+1)
			r.sendAppend(p, nil)
			if p.mode == probing {
				p.patience = 1
			}
		}
	}
}

func (r *Raft) sendEntries(p *peer) {
	if p.next <= r.log.base.Index {
		p.probeAt(r.log.base.Index)
		return
	}
	for p.next <= r.log.last() && r.log.bytes(p.match, p.next-1) <= r.opts.MaxInflightBytes {
		if p.next < r.log.firstHeld() {
			r.fetch(p)
			return
		}
		r.sendAppend(p, r.log.slice(p.next, r.log.last(), r.opts.MaxAppendBytes))
	}
}

func (r *Raft) sendAppend(p *peer, entries []Entry) {
	r.send(Message{
		Kind: MsgAppend, To: p.member, Log: r.log.id(p.next - 1), Entries: entries,
		Commit: r.log.commit, TruncateTo: r.TruncateTo(),
	})
	p.next += base.Index(len(entries))
	p.due, p.flow.sent = false, p.flow.sent || len(entries) > 0
}

// sendHeartbeat sends a heartbeat that names only entries which the follower has acknowledged. Heartbeats
// travel apart from appends, and may overtake them.
func (r *Raft) sendHeartbeat(p *peer) {
	m := Message{Kind: MsgHeartbeat, To: p.member, Commit: min(r.log.commit, p.match), TruncateTo: r.TruncateTo(), Read: r.lead.round}
	if p.match >= r.log.base.Index {
		m.Log = r.log.id(p.match)
	}
	m.Sleep = r.lead.fallingAsleep && p.match == r.log.last()
	r.send(m)
}

func (r *Raft) onAppendAccepted(p *peer, index base.Index) {
	if index > r.log.last() {
		return
	}
	if p.mode == probing && index+1 >= p.next || p.mode == snapshotting && index >= r.log.base.Index {
		p.mode, p.patience, p.due = replicating, overdueTicks, false
	}
	if index <= p.match {
		return
	}
	p.match, p.next, p.flow.accepted = index, max(p.next, index+1), true
	if p.mode == replicating {
		p.patience = overdueTicks
	}
	r.advanceCommit()
}

// onAppendRefused backs up past every entry that the hint rules out, so each round trip skips at
// least one whole term on one side (paper 5.3).
func (r *Raft) onAppendRefused(p *peer, m *Message) {
	current := p.mode == replicating && m.Log.Index > p.match || p.mode == probing && m.Log.Index+1 == p.next
	if !current {
		return
	}
	if index := max(r.log.bestMatch(m.Hint).Index, p.match); index >= r.log.base.Index {
		p.probeAt(index)
	} else {
		r.startSnapshot(p)
	}
}

func (r *Raft) onHeartbeatReply(p *peer, m *Message) {
	p.passive = m.Passive
	p.asleep = m.Sleep && r.lead.fallingAsleep && m.Commit == r.log.last()
	if m.Refused && p.mode != snapshotting {
		// The follower's disk has lost what it acknowledged. It counts for nothing until it is refilled.
		p.match = 0
		p.probeAt(p.next - 1)
	}
	if p.awaited() && p.patience == 0 {
		// The leader sends an empty append, which queues behind the others. If an append was lost the follower
		// refuses it, and if an acknowledgement was lost it acknowledges again. A follower that is merely slow
		// is sent nothing twice.
		p.due, p.patience = true, overdueTicks
	}
	if m.Read > p.round && m.Read <= r.lead.round {
		p.round = m.Read
		r.releaseReads()
	}
}
