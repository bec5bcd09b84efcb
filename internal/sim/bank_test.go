package sim

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/txn"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// branch is a story of the bank. n1 leads the left and the right shard, which have the payer's and the payee's account.
type branch struct {
	*story
	left, right base.GroupID
}

var (
	payer = accountName{spaceName, accountKey(1)}
	payee = accountName{spaceName, accountKey(2)}
)

// tellOfBank ends with all the checks of the bank's books and history.
func tellOfBank(t *testing.T, play func(b branch)) {
	t.Helper()
	tellOfTunedBank(t, nil, play)
}

func tellOfTunedBank(t *testing.T, tune func(*host.Tuning), play func(b branch)) {
	t.Helper()
	tell(t, 4, tune, func(s *story) {
		b := branch{story: s}
		b.left, b.right = s.twoShards()
		s.openBank()
		play(b)
		s.rules = nil
		s.closeBank()
	})
}

func transferOf(amount int) deal {
	return deal{steps: []dealStep{{on: payer, move: &move{Amount: -amount}}, {on: payee, move: &move{Amount: amount}}}}
}

func (b branch) deal(d deal) (result error) {
	over := false
	b.clients[0].transact(d, b.patience, func(err error) { result, over = err, true })
	b.until("end a transaction", func() bool { return over })
	return result
}

// openTransfer makes the calls of a transaction that moves 5. Its function returns when commit is called.
func (b branch) openTransfer(from, to accountName) (commit func() (outcome func() error)) {
	c := b.clients[0]
	attempt, op := txn.New(&stalling{client: c}, c.newRand(), &c.throttle).Begin(), b.beginOp()
	for _, step := range []dealStep{{on: from, move: &move{Amount: -5}}, {on: to, move: &move{Amount: 5}}} {
		var outcome *route.Outcome
		attempt.Call(step.request(op.ID), func(o route.Outcome) { outcome = &o })
		b.until("make a transaction's call", func() bool { return outcome != nil })
		b.must(outcome.Err)
		saw(op, step.on, b.accountIn(outcome.Result), true)
	}
	return func() func() error {
		var result error
		over := false
		abandon := attempt.End(nil, func(again bool, err error) {
			if result, over = err, true; again {
				result = errGivenUp
			}
			b.endOp(op, result)
		})
		b.after(10*b.electionTimeout(), func() { abandon(errDeadline) })
		return func() error {
			b.until("end a transaction", func() bool { return over })
			return result
		}
	}
}

func (b branch) plain(request route.Request) (found *account) {
	b.clients[1].persist(request, func(a account) { found = &a })
	b.until("make a plain call", func() bool { return found != nil })
	return found
}

func (b branch) wantCash(name accountName, cash int) {
	got := b.plain(statementOf(name)).Cash
	b.expect(got == cash, "%q has %d in cash, want %d", name, got, cash)
}

func TestACommitWhoseReplyIsLostIsNotTakenForAnAbort(t *testing.T) {
	for name, gaveUp := range map[string]bool{"the retry is answered": false, "the client gives up": true} {
		t.Run(name, func(t *testing.T) {
			tellOfBank(t, func(b branch) {
				commit := b.openTransfer(payer, payee)
				mend := b.sever(func(_, to int) bool { return to == b.clients[0].place })
				outcome := commit()
				b.wantCash(payee, 5)
				b.restart(b.nodes[0])
				b.passTimeouts(2)
				if gaveUp {
					err := outcome()
					b.expect(errors.Is(err, calling.ErrUnknownOutcome), "the client was told: %v", err)
				}
				mend()
				b.expect(gaveUp || outcome() == nil, "the client was told: %v", outcome())
				b.wantCash(payer, -5)
			})
		})
	}
}

func TestACommitThatItsLeaderGaveUpOnCounts(t *testing.T) {
	tellOfBank(t, func(b branch) {
		commit, n1 := b.openTransfer(payer, payee), b.nodes[0]
		unheard := b.hold(func(p packet) bool { return p.Group == b.left && p.to == n1 })
		outcome := commit()
		b.until("replace the home's leader", func() bool { l := b.leader(b.left); return l != nil && l != n1 })
		b.lift(unheard)
		b.must(outcome())
		b.wantCash(payee, 5)
	})
}

func TestAHomeThatSplitsMergesOrMovesMakesOneDecision(t *testing.T) {
	for name, change := range map[string]func(b branch) uint64{
		"split": func(b branch) uint64 { return b.split(b.right, payee.Key) },
		"merge": func(b branch) uint64 { return b.merge(b.left) },
		"move":  func(b branch) uint64 { return b.move(b.right, b.nodes[1:]...) },
	} {
		t.Run(name, func(t *testing.T) {
			tellOfBank(t, func(b branch) {
				commit := b.openTransfer(payee, payer)
				b.succeeds(change(b))
				b.pass(2 * base.TransactionLease)
				outcome := commit()
				b.restart(b.nodes...)
				b.must(outcome())
				b.wantCash(payer, 5)
				b.wantCash(payee, -5)
			})
		})
	}
}

func TestAClientThatPausesPastItsLeaseRunsAgain(t *testing.T) {
	tellOfBank(t, func(b branch) {
		d := transferOf(5)
		d.stall = base.TransactionLease + 2*time.Second
		b.must(b.deal(d))
		b.arose(transactionRanAgain)
		b.wantCash(payee, 5)
	})
}

func TestADeadClientBlocksItsKeysForSeconds(t *testing.T) {
	tellOfBank(t, func(b branch) {
		d := transferOf(5)
		d.stall = forever
		b.expect(b.deal(d) != nil, "a dead client has committed")
		died := b.now
		b.wantCash(payee, 0)
		b.wantCash(payer, 0)
		b.expect(b.now-died < base.TransactionLease+2*b.electionTimeout(), "the keys were locked for %v", b.now-died)
	})
}

func TestScansThatWaitForALockLeaveRoomForItsRelease(t *testing.T) {
	const roomForTwoScans = 600
	tellOfTunedBank(t, func(t *host.Tuning) { t.PendingBytes = roomForTwoScans }, func(b branch) {
		commit, statement := b.openTransfer(payer, payee), statementOf(payer)
		var scans []*slip
		for range 3 {
			scan := &sharddpb.Scan{From: []byte(statement.Key), Operation: statement.Operation, Argument: statement.Argument}
			scans = append(scans, b.submit(b.leader(b.left), b.left, &sharddpb.Parcel{Scan: scan}))
			b.pass(b.tuning.Tick)
		}
		b.expect(scans[0].receipt == nil && scans[1].receipt == nil, "a scan did not wait for the lock: %v", scans[0].receipt)
		b.expect(scans[2].receipt.GetRefusal().GetCode() == refusal.Busy, "a scan beyond the budget got %v", scans[2].receipt)
		b.must(commit()())
		for _, scan := range scans[:2] {
			b.expect(b.receipt(scan).GetPage() != nil, "a scan kept the commit out until it got %v", scan.receipt)
		}
	})
}

func TestALongTransactionFinishesAmongShortOnes(t *testing.T) {
	tellOfBank(t, func(b branch) {
		over, short, running := false, 0, 0
		var again func(error)
		again = func(error) {
			if short++; over {
				running--
				return
			}
			d := transferOf(1)
			d.steps[0].on, d.steps[1].on = pick(b.rand, b.bank.accounts...), pick(b.rand, b.bank.accounts...)
			b.after(0, func() { b.clients[1].transact(d, forever, again) })
		}
		for running = 0; running < 12; running++ {
			again(nil)
		}
		b.until("fill the keys' lines", func() bool { return short > 30 })
		var long deal
		for _, name := range b.bank.accounts {
			long.steps = append(long.steps, dealStep{on: name, move: &move{}})
		}
		before := short
		b.must(b.deal(long))
		b.expect(short-before < 100, "%d short transactions went first", short-before)
		over = true
		b.until("end the short ones", func() bool { return running == 0 })
	})
}

func TestABackupResolvesLocksByTheirHomesInOtherSpaces(t *testing.T) {
	tellOfBank(t, func(b branch) {
		saver := accountName{vaultName, accountKey(0)}
		commit := b.openTransfer(saver, payee)
		// The payee's shard does not act on the commit before the backup begins.
		for _, n := range b.nodes {
			n.delays = func(j job.Job) bool {
				run, ok := j.(*job.Run)
				return ok && run.Group == b.right && run.Evaluation != nil
			}
		}
		b.must(commit()())
		a := b.newArchive(b.operator.leader(), spaceName)
		a.advance()
		b.pass(b.electionTimeout() / 4)
		for _, n := range b.nodes {
			n.delays = nil
		}
		cash := b.readBooks(b.finishBackup(a)).accounts[base.Address{Space: a.space().ID, Key: payee.Key}].Cash
		b.expect(cash == 5, "the backup has %d of a transfer that was acknowledged before it", cash)
	})
}

func TestAHoldEndsWithoutItsCoordinator(t *testing.T) {
	tellOfBank(t, func(b branch) {
		n4 := b.nodes[3]
		n4.do(n4.life, func() {
			request := &sharddpb.CutRequest{Spaces: []uint64{uint64(b.onDisk(b.nodes[0], b.left).state.Space.ID)}}
			n4.life.host.Cut(request, func(*sharddpb.CutResponse, *refusal.Error) { b.fail("the cut has ended") })
		})
		b.until("hold a shard", func() bool { return b.onDisk(b.nodes[0], b.left).state.Held() })
		n4.kill()
		b.restart(b.nodes[0])
		began := b.now
		b.must(b.deal(transferOf(5)))
		b.expect(b.now-began < 4*b.electionTimeout(), "the hold lasted %v", b.now-began)
		n4.start()
	})
}

func TestABackupHoldsNothingWhileAShardHasNoLeader(t *testing.T) {
	tellOfBank(t, func(b branch) {
		lost := b.hold(func(p packet) bool { return p.Group == b.right })
		b.restart(b.nodes[0])
		b.passTimeouts(4)
		a := b.beginBackup()
		b.repeat("fail a cut", func() {
			a.advance()
			b.expect(!b.onDisk(b.nodes[1], b.left).state.Held(), "a shard is held in vain")
		}, func() bool { return b.reached[cutFailed] > 0 })
		b.lift(lost)
		b.finishBackup(a)
	})
}

func TestMessagesGoOnAfterAMergeIsCalledOff(t *testing.T) {
	tellOfBank(t, func(b branch) {
		saver := accountName{vaultName, accountKey(0)}
		b.plain(bankCall(saver, opShut, true))
		b.plain(bankCall(payee, opPay, payment{From: payee, To: saver, Amount: 1}))
		stalled := b.shun(b.nodes[2], b.right)
		b.expectAborted(b.merge(b.left))
		b.lift(stalled)
		b.plain(bankCall(saver, opShut, false))
		b.passTimeouts(15)
		b.expect(b.plain(statementOf(saver)).Post == 1, "the payment has not come")
	})
}

func TestADropWaitsForALockWhoseHomeItHas(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		b := branch{story: s}
		b.left, b.right = s.twoShards()
		s.openBank()
		commit := b.openTransfer(accountName{vaultName, accountKey(0)}, payee)
		lost := s.hold(func(p packet) bool { return p.Group == b.right })
		s.must(commit()())
		drop := s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.DropSpace(&sharddpb.DropSpaceRequest{RequestId: id, Name: vaultName}, reply)
		})
		s.passTimeouts(5)
		// Now the home's shard cannot answer either.
		s.hold(func(p packet) bool { return p.Group > b.right })
		s.restart(s.nodes...)
		s.passTimeouts(10)
		s.lift(lost)
		s.passTimeouts(10)
		s.rules = nil
		s.succeeds(drop)
		b.wantCash(payee, 5)
	})
}

func TestANewLeaderThatHasYetToApplyTheUpgradeRespectsLocks(t *testing.T) {
	tellOld(t, func(s *story) {
		b := branch{story: s}
		b.left, b.right = s.twoShards()
		n1, n2, n3 := s.three()
		s.giveRelease(base.ClusterV2, s.nodes...)
		s.lead(b.right, n1)
		n2.delays = func(j job.Job) bool {
			save, ok := j.(*job.Save)
			return ok && slices.ContainsFunc(save.Changes, func(c *job.Change) bool { return c.Group == b.right })
		}
		s.upgradeCluster(false)
		s.until("upgrade the shards", func() bool {
			return s.onDisk(n1, b.left).state.RunsOnce() && s.onDisk(n1, b.right).state.RunsOnce()
		})
		commit := b.openTransfer(payer, payee)
		s.pass(s.tuning.Tick)
		cut := s.shun(n1, b.right)
		outvoted := s.hold(func(p packet) bool { return p.Group == b.right && p.from == n3 && p.Kind == raft.MsgPreVote })
		deposited := false
		s.clients[1].call(bankCall(payee, opMove, move{Amount: 1}), forever, func(route.Outcome) { deposited = true })
		s.until("elect the node that lags", func() bool { return s.leader(b.right) == n2 })
		s.passTimeouts(3)
		n2.delays = nil
		s.lift(cut, outvoted)
		s.must(commit()())
		s.until("make the deposit", func() bool { return deposited })
		b.wantCash(payee, 6)
	})
}

func TestRecoveryNamesATransactionThatItMayHaveTorn(t *testing.T) {
	tell(t, 5, nil, func(s *story) {
		n, b := s.nodes, branch{story: s}
		groups := s.createSpace(3, middle)
		s.succeeds(s.move(groups[0], n[0], n[1], n[2]))
		s.succeeds(s.move(groups[1], n[3], n[4]))
		b.openTransfer(payer, payee)
		b.openTransfer(accountName{spaceName, accountKey(0)}, accountName{spaceName, "k\x001" + errandSuffix})
		s.pass(s.tuning.Tick)
		b.openTransfer(accountName{spaceName, "kz" + errandSuffix}, accountName{spaceName, "ka" + errandSuffix})
		s.pass(s.tuning.Tick)
		report := s.destroy(n[3], n[4]).recover()
		s.expectFates(report, whole, empty)
		// The survivors show that the third had its home in the lost shard. The first had not told its home of its other key.
		torn := report.GetTorn()
		s.expect(len(torn) == 1 && string(torn[0].GetKeys()[0].GetKey()) == "kz"+errandSuffix, "the torn transactions are %v", torn)
		heir := s.shards()[1]
		s.expect(s.oracle.group(heir).metas[base.InitialIndex].format == base.ClusterV2, "the empty shard began in the old format")
		b.wantCash(accountName{spaceName, "ka" + errandSuffix}, 0)
	})
}
