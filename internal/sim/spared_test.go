package sim

import (
	"testing"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

func TestSparedReplicaIsDeletedEvenIfItThaws(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n3 := s.nodes[2]
		left, right := s.twoShards()
		answer := s.hold(func(p packet) bool {
			return p.from == n3 && p.note.GetMergeDone().GetStep() == pb.MergeStep_STEP_FREEZE
		})
		id := s.merge(left)
		s.until("freeze", func() bool { return len(answer.caught) > 0 })

		// The merge is aborted. On n3 the left replica does not hear of it, and the right one is slow to thaw.
		s.shun(n3, left)
		slowToThaw := true
		n3.delays = func(j job.Job) bool {
			run, applies := j.(*job.Run)
			return j.Pool() == job.State || slowToThaw && applies && run.Group == right
		}
		s.expectAborted(id)
		s.until("commit the thaw", func() bool { return s.status(n3, right).GetCommit() > s.status(n3, right).GetApplied() })

		// The right replica is spared for as long as the left one's removal waits for the disk.
		s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: spaceName}, reply)
		}))
		s.until("tell n3 of the drop", func() bool {
			_, gone, _ := n3.life.host.Controller().Shard(right)
			return gone
		})
		slowToThaw = false
		s.passTimeouts(1)
		n3.delays = nil
		s.within("delete the replica that thawed", s.tidy)
		s.space()
	})
}
