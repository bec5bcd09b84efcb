package host

import (
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
)

const someShard base.GroupID = 2

// reaches sends a leader's heartbeat to a replica of someShard, and reports whether the node then has that replica.
func (r *rig) reaches(replica base.ReplicaID) bool {
	to := base.Member{Node: thisNode, Replica: replica}
	heartbeat := raft.Message{Kind: raft.MsgHeartbeat, From: base.Member{Node: otherNode, Replica: 1}, To: to, Term: 9}
	r.hear(otherNode, &pb.Beat{})
	r.Receive(otherNode, wire.Frame{Messages: []wire.Envelope{{Group: someShard, Message: heartbeat}}})
	s := r.replicas.byGroup[someShard]
	return s != nil && s.Self() == to && !s.Removing()
}

func TestStoredTombstoneKeepsOutOnlyEarlierReplicas(t *testing.T) {
	r := newRig(t, disk.Contents{Tombstones: map[base.GroupID]base.ReplicaID{someShard: 4}})
	if r.reaches(3) {
		t.Error("a removed replica came back")
	}
	if !r.reaches(4) {
		t.Error("a later replica was kept out")
	}
	if r.reaches(5) {
		t.Error("a replica took the place of one that was not removed")
	}
}

func TestReplicaThatLeftMakesWayOnceItsTombstoneIsStored(t *testing.T) {
	r := newRig(t, disk.Contents{})
	r.reaches(2)
	controllerHost{r.Host}.Changed(shardOn(3, someShard, "", ""), false)
	r.flush()
	if r.reaches(2) || r.reaches(3) {
		t.Error("the node has a replica while the removal is being stored")
	}
	r.finishJobs()
	if r.reaches(2) || !r.reaches(3) {
		t.Error("the tombstone does not part the old replica from the new")
	}
}

func TestNoReplicaOfAGroupThatEndedComesAgain(t *testing.T) {
	r := newRig(t, disk.Contents{})
	r.reaches(2)
	controllerHost{r.Host}.Changed(shardOn(2, someShard, "", ""), true)
	r.finishJobs()
	if !r.barred(someShard) || r.reaches(1000) {
		t.Error("the group can come back")
	}
}

func TestShardWithNoReplicaHereIsClosedOnlyOnceItsTombstoneIsStored(t *testing.T) {
	r := newRig(t, disk.Contents{})
	r.closeShard(someShard)
	r.flush()
	if r.barred(someShard) || r.reaches(2) {
		t.Error("while the tombstone is being stored, the shard counts as closed or takes a replica")
	}
	r.finishJobs()
	if !r.barred(someShard) || r.reaches(2) {
		t.Error("the shard is not closed")
	}
}
