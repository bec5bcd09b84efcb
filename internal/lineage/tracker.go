package lineage

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const (
	// maxPatienceTicks bounds how long a starting node waits for a silent peer to say what it remembers,
	// and then again for a slow one to store the start.
	maxPatienceTicks = 10
	// storeTicks is the least time between two writes that only record how far peers' logs have come.
	storeTicks = 5
	// shareTicks is how often a node passes all that it remembers on, to one peer after another.
	shareTicks = 3
)

// Stored is what a node's directory holds of lineages.
type Stored struct {
	Own Record
	// Peers is the moments that it remembers of other nodes.
	Peers []Moment
	// Commits is how far its log has come.
	Commits Commits
}

// Options is what a Tracker is made from.
type Options struct {
	Node          base.NodeID
	Name          string
	Boot          uint64
	Token         Token
	ElectionTicks int
}

// Tracker is a node's part in the protocol: it answers for its own past, and remembers its peers'.
type Tracker struct {
	opts  Options
	now   Moment
	own   Record
	peers memory
	links []*link
	disk  writer
	ticks int
	// polled is set once every peer has answered, or had its chance to. Only then is the start announced,
	// so that a peer that knows nothing does not take up an older copy that another peer would expose.
	// admitted is set once those that answered have stored the start.
	polled, admitted bool
	notes            []Note
}

// link is how this start stands with one peer.
type link struct {
	peer base.NodeID
	// named is the moments of earlier starts that the peer last named. All have been passed.
	named []Moment
	// absent is set if the peer's process was found dead, and answered if it has said what it remembers.
	absent, answered bool
	// vouched is set once the peer has stored this start, and exempt while its build cannot.
	vouched, exempt bool
	// ask is set while the peer is due an inquiry, and announce while it is due news of this start.
	ask, announce bool
	// awaited is the peer's own start, if that is to be confirmed to it once it is stored here.
	awaited Token
}

// Note is a note for a peer. It may be lost.
type Note struct {
	To   base.NodeID
	Note *pb.Note
}

// Effects is what a Tracker wants done.
type Effects struct {
	Notes []Note
	// Write, if set, is to be made durable. Written must follow.
	Write *Write
	// GoneBack, if set, is on the disk, and the node must stop.
	GoneBack *Finding
}

// New returns the tracker of a node that is starting.
func New(opts Options, stored Stored) *Tracker {
	t := &Tracker{
		opts:  opts,
		now:   Moment{Node: opts.Node, Boot: opts.Boot, Token: opts.Token, Commits: stored.Commits},
		own:   stored.Own.Ended(stored.Commits),
		peers: newMemory(stored.Peers),
		disk:  writer{peers: stored.Peers},
	}
	// A directory that has just been made is no copy.
	t.polled, t.admitted = opts.Boot == 1, opts.Boot == 1
	for _, m := range stored.Peers {
		t.Meet(m.Node)
	}
	return t
}

// Admitted reports whether the node may do any work at all.
func (t *Tracker) Admitted() bool { return t.admitted && t.own.GoneBack == nil }

// Trusts reports whether the node may exchange anything with a peer beyond this package's notes.
func (t *Tracker) Trusts(peer base.NodeID) bool {
	i, found := t.find(peer)
	if !found || !t.Admitted() {
		return false
	}
	l := t.links[i]
	return l.exempt || l.vouched && !t.peers.unsettled(peer)
}

// Now returns the moment that the node's beats carry.
func (t *Tracker) Now() *pb.Moment { return t.now.proto() }

// Synced says how many commits the log DB has made durable.
func (t *Tracker) Synced(commits Commits) { t.now.Commits = commits }

// Meet says that a peer exists.
func (t *Tracker) Meet(peer base.NodeID) { t.link(peer) }

// Absent says that a peer's process is dead, so that a start need not wait for it.
func (t *Tracker) Absent(peer base.NodeID) { t.link(peer).absent = true }

// Forget drops a peer that has left the cluster.
func (t *Tracker) Forget(peer base.NodeID) {
	t.links = slices.DeleteFunc(t.links, func(l *link) bool { return l.peer == peer })
	t.peers.forget(peer)
}

func (t *Tracker) find(peer base.NodeID) (int, bool) {
	return slices.BinarySearchFunc(t.links, peer, func(l *link, id base.NodeID) int { return cmp.Compare(l.peer, id) })
}

func (t *Tracker) link(peer base.NodeID) *link {
	i, found := t.find(peer)
	if !found {
		t.links = slices.Insert(t.links, i, &link{peer: peer, ask: true})
	}
	return t.links[i]
}

// Tick says that one heartbeat interval has passed.
func (t *Tracker) Tick() {
	t.ticks++
	for _, l := range t.links {
		l.ask = !l.vouched && !l.exempt
	}
	if t.ticks%shareTicks == 0 && len(t.links) > 1 {
		if l := t.links[t.ticks/shareTicks%len(t.links)]; l.vouched && !l.exempt {
			t.testify(l.peer, 0)
		}
	}
}

// Flush acts on the events since the last one.
func (t *Tracker) Flush() Effects {
	if t.own.GoneBack == nil {
		t.admit()
		t.inquire()
	}
	effects := Effects{Notes: t.notes, Write: t.nextWrite(), GoneBack: t.disk.goneBack}
	t.notes = nil
	return effects
}

func (t *Tracker) admit() {
	if t.admitted {
		return
	}
	patience := min(t.opts.ElectionTicks, maxPatienceTicks)
	silent := slices.ContainsFunc(t.links, func(l *link) bool { return !l.answered && !l.absent && !l.exempt })
	storing := slices.ContainsFunc(t.links, func(l *link) bool { return l.answered && !l.vouched })
	t.polled = t.polled || !silent || t.ticks >= patience
	t.admitted = t.polled && (!storing || t.ticks >= 2*patience)
}

func (t *Tracker) inquire() {
	for _, l := range t.links {
		announcing := l.answered && t.polled && t.disk.begun
		if !l.ask && !(l.announce && announcing) {
			continue
		}
		inquiry := &pb.Inquiry{Token: uint64(t.now.Token)}
		if announcing {
			inquiry.Now, inquiry.Passed, l.announce = t.now.proto(), protos(l.named), false
		}
		l.ask = false
		t.send(l.peer, inquiry)
	}
}

func (t *Tracker) send(to base.NodeID, inquiry *pb.Inquiry) {
	t.notes = append(t.notes, Note{to, &pb.Note{Body: &pb.Note_Inquiry{Inquiry: inquiry}}})
}
