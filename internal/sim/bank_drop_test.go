package sim

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// tellOfDrop is a story of the bank in which the vault is dropped, so that the books cannot be checked at its end.
func tellOfDrop(t *testing.T, play func(b branch, saver accountName)) {
	t.Helper()
	tell(t, 4, nil, func(s *story) {
		b := branch{story: s}
		b.left, b.right = s.twoShards()
		s.openBank()
		play(b, accountName{vaultName, accountKey(0)})
	})
}

func (b branch) dropVault() uint64 {
	return b.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: vaultName}, reply)
	})
}

// delayEvaluations keeps a shard from running any command, until it is given no shard.
func (b branch) delayEvaluations(group base.GroupID) {
	for _, n := range b.nodes {
		n.delays = func(j job.Job) bool {
			run, ok := j.(*job.Run)
			return ok && run.Group == group && run.Evaluation != nil
		}
	}
}

// The cut holds a lock whose home has committed. By the time that its coordinator has heard all, the lock is resolved and
// the home's space is gone. Those views must not count, since nothing could now tell that their lock had committed.
func TestACutThatRacesADropLosesNoTransaction(t *testing.T) {
	tellOfDrop(t, func(b branch, saver accountName) {
		commit := b.openTransfer(saver, payee)
		b.delayEvaluations(b.right)
		b.must(commit()())

		a, n4 := b.newArchive(b.operator.leader(), spaceName), b.nodes[3]
		released := b.hold(func(p packet) bool { return p.note.GetCutAnswer().GetStep() == pb.CutAsk_STEP_RELEASE })
		n4.do(n4.life, func() {
			// A late attempt has the patience to outlast the drop.
			request := &sharddpb.CutRequest{Spaces: []uint64{uint64(a.space().ID)}, Attempt: 3}
			n4.life.host.Cut(request, func(result *sharddpb.CutResponse, why *refusal.Error) {
				b.expect(why == nil, "the cut has failed: %v", why)
				a.cutting, a.decisions = cutting{result: result, giveUp: b.now + 2*b.electionTimeout()}, backup.NewDecisions(result.GetCommitted())
			})
		})
		b.pass(b.electionTimeout() / 4)
		b.delayEvaluations(0)
		b.until("release the holds", func() bool { return len(released.caught) > 0 })
		b.succeeds(b.dropVault())
		b.passTimeouts(1)
		b.lift(released)
		b.replay(released)
		b.until("end the cut", func() bool { return a.cutting.result != nil })

		cash := b.readBooks(b.finishBackup(a)).accounts[base.Address{Space: a.space().ID, Key: payee.Key}].Cash
		b.expect(cash == 5, "the backup has %d of a transfer that was acknowledged before it", cash)
	})
}

func TestADropWaitsForItsMessagesUntilTheyAreOverdue(t *testing.T) {
	for name, post := range map[string]int{"the receiver returns": 1, "it stays away": 0} {
		t.Run(name, func(t *testing.T) {
			tellOfDrop(t, func(b branch, saver accountName) {
				b.plain(bankCall(payee, opShut, true))
				b.plain(bankCall(saver, opPay, payment{From: saver, To: payee, Amount: 1}))
				drop := b.dropVault()
				b.passTimeouts(4)
				running := func(op *sharddpb.Operation) bool {
					return op.GetId() == drop && op.GetState() == sharddpb.Operation_STATE_RUNNING
				}
				b.expect(slices.ContainsFunc(operations(b.operator.leader()), running), "the drop has not waited for the payment")
				if post > 0 {
					b.plain(bankCall(payee, opShut, false))
				}
				b.succeeds(drop)
				got := b.plain(statementOf(payee)).Post
				b.expect(got == post, "the payee has got %d, want %d", got, post)
			})
		})
	}
}
