package group

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func command(id uint64, bytes int) request {
	return request{parcel: wire.Vetted{Parcel: &sharddpb.Parcel{Id: id, Commands: make([]byte, bytes)}}}
}

func query(id uint64, mode sharddpb.Read) read {
	return read{request: request{parcel: wire.Vetted{Parcel: &sharddpb.Parcel{Id: id, Queries: []byte{0}, Read: mode}}}, deadline: 10}
}

func wantIDs(t *testing.T, requests []request, want ...uint64) {
	t.Helper()
	var got []uint64
	for _, q := range requests {
		got = append(got, q.parcel.GetId())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the requests are %v, want %v", got, want)
	}
}

func TestProposalQueueCutsEntriesAndGivesEachRequestBackOnce(t *testing.T) {
	var p proposalQueue
	for id := range uint64(5) {
		p.add(command(id+1, 60))
	}
	for index := range base.Index(2) {
		sections, count := p.next(100)
		if len(sections) != 2 || count != 2 {
			t.Fatalf("an entry took %d sections of %d requests", len(sections), count)
		}
		p.proposed(raft.EntryID{Index: 7 + index}, count)
	}
	var taken []request
	keep := func(p proposal) { taken = append(taken, p.requests...) }
	p.takeAfter(7, keep)
	p.takeUpTo(6, keep)
	wantIDs(t, taken, 3, 4)
	p.takeUpTo(9, keep)
	_, untouched := p.takeQueued()
	wantIDs(t, append(taken, untouched...), 3, 4, 1, 2, 5)
}

func TestProposalQueueKeepsWhatADeltaLeftUnfinished(t *testing.T) {
	var p proposalQueue
	p.add(command(1, 10))
	p.add(query(2, sharddpb.Read_READ_LOG).request)
	p.add(command(3, 10))
	p.add(command(4, 10))
	if work := p.lend(100); len(work.Sections) != 3 || !p.takeBack() {
		t.Fatalf("the loan had %d sections, or was lost", len(work.Sections))
	}
	p.evaluated(raft.EntryID{Index: 7}, &apply.Evaluated{Answers: make([]apply.Answer, 1), Begun: apply.Answer{Calls: 2}})
	p.takeUpTo(7, func(p proposal) { wantIDs(t, p.requests, 1, 2) })
	if work := p.lend(100); len(work.Sections) != 2 || work.Begun.Calls != 2 {
		t.Fatalf("the next loan has %d sections, and goes on after %d calls", len(work.Sections), work.Begun.Calls)
	}
	begun, untouched := p.takeQueued()
	wantIDs(t, begun, 3)
	wantIDs(t, untouched, 4)
	if p.takeBack() {
		t.Error("a delta may be proposed for requests that have been refused")
	}
}

func TestDeltaFollowsOnlyTheAppliedStateOrItsOwnChain(t *testing.T) {
	tuning := &Tuning{DeltasInFlight: 2, EntryBytes: 100}
	for _, c := range []struct {
		name          string
		chain         deltaChain
		last, applied base.Index
		want          bool
	}{
		{"all is applied", deltaChain{}, 7, 7, true},
		{"another's entry is not applied", deltaChain{}, 7, 6, false},
		{"its own delta is last", deltaChain{last: 7}, 7, 6, true},
		{"a structural entry follows its delta", deltaChain{last: 6}, 7, 6, false},
		{"too many are in flight", deltaChain{last: 7}, 7, 5, false},
		{"the chain holds too much", deltaChain{last: 7, bytes: 100 * chainEntries}, 7, 6, false},
	} {
		if got := c.chain.admits(c.last, c.applied, tuning); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestReadWaitsForARoundThatBeganAfterItAndThenForItsIndex(t *testing.T) {
	var rq readQueue
	rq.awaitConfirmation(query(1, sharddpb.Read_READ_LINEARIZABLE))
	round, _ := rq.nextRound()
	if _, again := rq.nextRound(); again {
		t.Error("a second round was asked for with no new read")
	}
	rq.awaitConfirmation(query(2, sharddpb.Read_READ_LINEARIZABLE))
	rq.confirm(8, func(w read) bool { return w.id <= round })
	rq.awaitApply(query(3, sharddpb.Read_READ_STALE), 0)

	keep := func(request) bool { return false }
	if reads := rq.takeReady(7, 100, keep); len(reads) != 1 || reads[0].Parcel.GetId() != 3 || reads[0].AsOf != 0 {
		t.Errorf("before its index a job got %v", reads)
	}
	if reads := rq.takeReady(8, 100, keep); len(reads) != 1 || reads[0].Parcel.GetId() != 1 || reads[0].AsOf != 100 {
		t.Errorf("at its index a job got %v", reads)
	}
	wantIDs(t, rq.takeExpired(10), 2)
	wantIDs(t, rq.takeAll(), 3, 1)
}

func TestMergeDriverCommitsOnlyOnEveryVotersAnswerToThisAttempt(t *testing.T) {
	m := &apply.Meta{Phase: pb.Merging_PHASE_BEGUN, Attempt: apply.Attempt{ID: 5}}
	m.Config.Voters = []base.Member{{Node: 1}, {Node: 2}}
	var d mergeDriver
	want := func(tick int, voterDown bool, step pb.MergeStep_Step) {
		t.Helper()
		if got := d.next(m, tick, 10, voterDown); got != step {
			t.Fatalf("at tick %d the step is %v, want %v", tick, got, step)
		}
	}
	want(1, false, pb.MergeStep_STEP_FREEZE)
	d.take(1, mergeStep(pb.MergeStep_STEP_FREEZE, m.Attempt))
	d.take(1, mergeStep(pb.MergeStep_STEP_FREEZE, m.Attempt))
	d.take(2, mergeStep(pb.MergeStep_STEP_FREEZE, apply.Attempt{ID: 4}))
	want(1, false, pb.MergeStep_STEP_UNSPECIFIED)
	want(2, true, pb.MergeStep_STEP_ABORT)
	want(12, false, pb.MergeStep_STEP_ABORT)
	d.take(2, mergeStep(pb.MergeStep_STEP_FREEZE, m.Attempt))
	want(12, false, pb.MergeStep_STEP_COMMIT)

	m.Phase = pb.Merging_PHASE_ABORTED
	want(13, false, pb.MergeStep_STEP_THAW)
	d.take(2, mergeStep(pb.MergeStep_STEP_THAW, m.Attempt))
	want(13, false, pb.MergeStep_STEP_FINISH)
}

func TestLearnerIsWaitedForOnlyWhileItCopiesWithoutGaining(t *testing.T) {
	for name, c := range map[string]struct {
		match     base.Index
		behind    int
		throttled bool
	}{"gains": {20, 50, false}, "loses": {20, 200, true}, "is stuck": {10, 200, false}} {
		var throttle learnerThrottle
		throttle.tick(1, 10, 100)
		if got := throttle.tick(1, c.match, c.behind); got != c.throttled {
			t.Errorf("a learner that %s throttles the leader: %v", name, got)
		}
	}
}

func TestFastElectionWaitsForItsPromiseAndItsTurn(t *testing.T) {
	e, leaderless := fastElection{ticksLeft: 10, turnIn: 2, term: 4}, raft.Status{Term: 4}
	got := []bool{e.tick(leaderless, true), e.tick(leaderless, false), e.tick(raft.Status{Term: 5}, false), e.tick(raft.Status{Term: 5}, false)}
	if !slices.Equal(got, []bool{false, false, false, true}) {
		t.Errorf("it campaigned at %v", got)
	}
	if e.tick(raft.Status{Term: 5, Leader: base.Member{Node: 2}}, false) || e.running() {
		t.Error("it went on under a new leader")
	}
}

func TestMoveAddsALearnerAndPromotesItOnlyOnceItHasCaughtUp(t *testing.T) {
	a, b, c := base.Member{Node: 1, Replica: 1}, base.Member{Node: 2, Replica: 2}, base.Member{Node: 3, Replica: 3}
	target := []uint64{1, 3}
	allBut := func(lagging base.Member) func(base.Member) bool {
		return func(m base.Member) bool { return m != lagging }
	}
	learning, ok := nextConfig(base.Config{Voters: []base.Member{a, b}, NextReplica: 3}, target, allBut(c))
	if !ok || !slices.Equal(learning.Learners, []base.Member{c}) {
		t.Fatalf("the first step is %+v", learning)
	}
	for _, lagging := range []base.Member{a, c} {
		if next, ok := nextConfig(learning, target, allBut(lagging)); ok {
			t.Errorf("with %v behind it went on to %+v", lagging, next)
		}
	}
	joint, ok := nextConfig(learning, target, allBut(b))
	if !ok || !slices.Equal(joint.Voters, []base.Member{a, c}) || !slices.Equal(joint.Outgoing, []base.Member{a, b}) {
		t.Errorf("the second step is %+v", joint)
	}
}

func TestSharesOfMemoryAddUpToTheNodesTotals(t *testing.T) {
	env := &Env{Tuning: Tuning{NodeBacklogBytes: 100}}
	var first, second memoryUse
	first.setDirty(env, 30)
	second.setDirty(env, 5)
	first.setCached(env, 7)
	first.setBacklog(env, 60)
	second.setBacklog(env, 60)
	if env.DirtyBytes != 35 || env.CachedBytes != 7 || !env.Raft.Congested {
		t.Errorf("%d bytes are dirty and %d cached, and the node is congested: %v", env.DirtyBytes, env.CachedBytes, env.Raft.Congested)
	}
	first.release(env)
	first.setBacklog(env, 0)
	if env.DirtyBytes != 5 || env.CachedBytes != 0 || env.Raft.Congested {
		t.Errorf("%d bytes are dirty and %d cached, and the node is congested: %v", env.DirtyBytes, env.CachedBytes, env.Raft.Congested)
	}
}

func TestLargerLayersAreCheckpointedFirst(t *testing.T) {
	env := &Env{MaxDirtyBytes: 100}
	var large, small memoryUse
	wanted := func(largeBytes, smallBytes int, want [2]bool) {
		t.Helper()
		large.setDirty(env, largeBytes)
		small.setDirty(env, smallBytes)
		if got := [2]bool{env.wantsCheckpointOf(largeBytes), env.wantsCheckpointOf(smallBytes)}; got != want {
			t.Errorf("layers of %d and %d bytes are wanted: %v", largeBytes, smallBytes, got)
		}
	}
	wanted(40, 10, [2]bool{false, false})
	wanted(41, 10, [2]bool{true, false})
	wanted(80, 10, [2]bool{true, true})
	env.DirtyBytes += 60 // A checkpoint is on its way.
	wanted(15, 10, [2]bool{false, false})
	wanted(30, 0, [2]bool{true, false})
}

func TestShardClockKeepsItsLeadUntilTheWallClockIsSetRight(t *testing.T) {
	const at base.Time = 1_800_000_000_000_000
	for name, c := range map[string]struct {
		recorded, wall, want time.Duration
	}{
		"right":                   {0, time.Minute, 0},
		"a little behind":         {0, time.Minute - time.Second, 0},
		"set back":                {0, -time.Hour, time.Hour + time.Minute},
		"behind, after a restart": {time.Hour, -time.Hour + 5*time.Minute, time.Hour},
		"set right":               {time.Hour, time.Minute, 0},
	} {
		m := &apply.Meta{Format: base.ClusterV2, Time: at, Ahead: c.recorded, NextTimer: at.Add(time.Hour)}
		if got := (shardClock{}).ahead(m, at.Add(c.wall), time.Minute); got != c.want {
			t.Errorf("with a wall clock that is %s the shard is %v ahead, want %v", name, got, c.want)
		}
	}
}
