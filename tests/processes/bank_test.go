package processes

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestDepositsSurviveSplitsAMoveAndKills(t *testing.T) {
	const space = "accounts"
	r := newRig(t, 4, noElections)
	d := r.startDepositors(r.createSpace(&sharddpb.CreateSpaceRequest{Name: space, Machine: "bank"}), bankTeller, shortRest)
	key := accountName(accounts - 1)

	t.Log("split at a key, then in the middle of the right half")
	r.finish(r.admin.Split(r.ctx, &sharddpb.SplitRequest{Shard: r.shard(space, key).GetId(), At: []byte(accountName(accounts / 3))}))
	d.awaitProgress()
	r.finish(r.admin.Split(r.ctx, &sharddpb.SplitRequest{Shard: r.shard(space, key).GetId()}))
	d.awaitProgress()

	t.Log("move the last shard off its leader")
	shard := r.shard(space, key)
	from := shard.GetLeader()
	to := r.Nodes[slices.IndexFunc(r.Nodes, func(n *proctest.Node) bool { return !slices.Contains(shard.GetVoters(), n.Name) })].Name
	r.finish(r.admin.Move(r.ctx, &sharddpb.MoveRequest{Shard: shard.GetId(), From: from, To: to}))
	d.awaitProgress()

	t.Log("kill its new leader")
	r.Node(r.shard(space, key).GetLeader()).Kill()
	d.awaitProgress()

	t.Log("kill all the nodes, and start them again")
	r.KillAll()
	r.SetElectionTimeout(time.Second) // Only a timeout starts the first elections.
	r.must(r.Restore(r.ctx))
	d.awaitProgress()

	r.must(r.Settle(r.ctx))
	d.audit(space)
	shards, err := r.admin.Shards(r.ctx, &sharddpb.ListShardsRequest{Space: space})
	r.must(err)
	if len(shards) != 3 {
		t.Errorf("two splits left these shards: %v", shards)
	}
	if voters := r.shard(space, key).GetVoters(); len(voters) != 3 || slices.Contains(voters, from) || !slices.Contains(voters, to) {
		t.Errorf("the shard that was moved from %s to %s is on %v", from, to, voters)
	}
}

func TestSIGTERMHandsLeadershipOverAndExitsZero(t *testing.T) {
	r := newRig(t, 3, noElections)
	d := r.startDepositors(r.createSpace(&sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank"}), bankTeller, shortRest)
	// Followers also elect at once when their leader's port closes. But one replica of two cannot
	// even raise its term alone, so for this shard a new term proves a handover.
	r.createSpace(&sharddpb.CreateSpaceRequest{Name: "pair", Replicas: 2})
	r.must(r.Settle(r.ctx))
	pair := r.shard("pair", "k")
	leaver := r.Node(pair.GetLeader())
	r.finish(r.admin.Transfer(r.ctx, &sharddpb.TransferRequest{Shard: r.shard("accounts", "k").GetId(), To: leaver.Name}))
	d.awaitProgress()

	r.must(leaver.Terminate(r.ctx))

	heir := slices.DeleteFunc(pair.GetVoters(), func(name string) bool { return name == leaver.Name })[0]
	if replica := r.replicas(pair.GetId())[heir]; replica.GetTerm() <= pair.GetTerm() {
		t.Errorf("%s led in term %d, and left its follower as %v", leaver.Name, pair.GetTerm(), replica)
	}
	d.awaitProgress()
	d.audit("accounts")
}
