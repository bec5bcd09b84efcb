package disk

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
)

// Contents is all that a node needs to start its replicas.
type Contents struct {
	// Replicas is in the order of their groups.
	Replicas []Replica
	// Tombstones holds, by group, the lowest replica ID that may still live here.
	Tombstones map[base.GroupID]base.ReplicaID
	Lineage    lineage.Stored
	// Bars is what the node remembers of barred calls. Peek leaves it out.
	Bars *pb.KeptBars
}

// Replica is one stored replica.
type Replica struct {
	Group base.GroupID
	ID    base.ReplicaID
	// State is nil for a replica that has only a term and a vote.
	State *pb.ShardState
	Log   raft.Stored
}

// Load reads every replica, and finishes what a crash cut short. The state DB is written first in
// each structural change, so that means bringing the log into line with it. Nothing else may be
// writing to either DB.
func (d *Disk) Load() (Contents, error) {
	s, err := d.takeStock()
	if err != nil {
		return Contents{}, err
	}
	var repairs []logdb.Write
	for _, group := range s.buried {
		repairs = append(repairs, logdb.Write{Group: group, Delete: true})
	}
	contents := Contents{Tombstones: s.tombstones}
	for _, group := range s.groups() {
		r, err := d.loadReplica(s, group)
		if err != nil {
			return Contents{}, err
		}
		if r.State != nil && !holds(r.Log, r.applied()) {
			r.Log = restarted(r.Log.Hard, r.applied())
			repairs = append(repairs, logdb.Write{Group: group, Replica: r.ID, Write: raft.Write{Hard: r.Log.Hard, Reset: r.Log.Base}})
		}
		contents.Replicas = append(contents.Replicas, r)
	}
	if err := d.Log.Commit(repairs); err != nil {
		return Contents{}, err
	}
	contents.Lineage, contents.Bars = d.Lineage(), d.readBars()
	return contents, nil
}

func (d *Disk) loadReplica(s stock, group base.GroupID) (r Replica, err error) {
	r = Replica{Group: group, State: s.states[group]}
	if head, ok := s.logs[group]; ok {
		r.ID = head.Replica
		r.Log, err = d.Log.Stored(group, r.applied().Index)
		if err != nil {
			return r, err
		}
	} else {
		// Only a creation or a split stores state before a term, and both name this node.
		self, ok := wire.ConfigOf(r.State.GetShard().GetConfig()).On(d.Identity().Node)
		if !ok || self.Replica < s.tombstones[group] {
			return r, pebbledb.Damaged(d.data.path, fmt.Errorf("shard %d has state, but no log and no living replica on this node", group))
		}
		r.ID = self.Replica
	}
	return r, nil
}

func (r Replica) applied() raft.EntryID {
	return raft.EntryID{Index: base.Index(r.State.GetAppliedIndex()), Term: base.Term(r.State.GetAppliedTerm())}
}

// holds reports whether the outlined part of log ends at applied.
func holds(log raft.Stored, applied raft.EntryID) bool {
	end := log.Base
	if n := len(log.Applied); n > 0 {
		end = raft.EntryID{Index: end.Index + base.Index(n), Term: log.Applied[n-1].Term}
	}
	return end == applied
}

// restarted returns an empty log that starts after applied. A replica's term is never below that of
// its last entry, and a vote belongs to its term.
func restarted(hard raft.HardState, applied raft.EntryID) raft.Stored {
	if hard.Term < applied.Term {
		hard = raft.HardState{Term: applied.Term}
	}
	return raft.Stored{Hard: hard, Base: applied}
}

// Peek is like Load, and writes nothing. It may run beside the node's writers,
// and then shows some replicas as they were earlier, or without the end of their logs.
func (d *Disk) Peek() (Contents, error) {
	s, err := d.readStock()
	if err != nil {
		return Contents{}, err
	}
	contents := Contents{Tombstones: s.tombstones}
	for _, group := range s.groups() {
		r := Replica{Group: group, State: s.states[group]}
		if head, ok := s.logs[group]; ok {
			r.ID = head.Replica
			r.Log, err = d.Log.Stored(group, r.applied().Index)
			if err != nil {
				return Contents{}, err
			}
			if !holds(r.Log, r.applied()) {
				r.Log = restarted(r.Log.Hard, r.applied())
			}
		}
		contents.Replicas = append(contents.Replicas, r)
	}
	return contents, nil
}
