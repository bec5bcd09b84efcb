package main

import "slices"

// story is one of the simulator's directed scenarios, seeds its fixed random runs, and script a file
// of the core's.
func story(name string) check  { return check{"internal/sim", "^Test" + name} }
func seeds() check             { return check{"internal/sim", "^TestFixedSeeds$"} }
func script(file string) check { return check{"internal/raft", "^TestScripts$/^" + file + "$"} }

func mutants() []mutant {
	return slices.Concat(
		raftMutants(),
		backupMutants(),
		recoveryMutants(),
		shardMutants(),
		onceMutants(),
		mergeMutants(),
		upgradeMutants(),
		sleepMutants(),
		errandMutants(),
		securityMutants(),
		leaseMutants(),
		fsmMutants(),
		divergenceMutants(),
		trialMutants(),
	)
}

func raftMutants() []mutant {
	return []mutant{
		{
			name: "commit-old-term-by-counting", file: "internal/raft/commit.go",
			old:    "index <= r.log.commit || r.log.id(index).Term != r.hard.Term",
			new:    "index <= r.log.commit",
			checks: []check{script("log")},
		},
		{
			name: "forget-vote-on-restart", file: "internal/raft/raft.go",
			old:    "hard: stored.Hard,",
			new:    "hard: HardState{Term: stored.Hard.Term},",
			checks: []check{story("VoteInAChildsElection")},
		},
		{
			name: "acknowledge-before-sync", file: "internal/raft/ready.go",
			old:    "min(r.follow.matched, r.log.synced)",
			new:    "r.follow.matched",
			checks: []check{seeds()},
		},
		{
			name: "one-majority-when-joint", file: "internal/raft/quorum.go",
			old:    "if c.Joint() {",
			new:    "if false {",
			checks: []check{script("membership")},
		},
		{
			name: "read-before-noop", file: "internal/raft/read.go",
			old:    "max(r.log.commit, l.noop)",
			new:    "r.log.commit",
			checks: []check{script("reads")},
		},
		{
			name: "read-on-old-heartbeats", file: "internal/raft/read.go",
			old:    "round: l.round + 1}",
			new:    "round: l.round}",
			checks: []check{script("reads")},
		},
		{
			name: "speak-before-term-is-durable", file: "internal/raft/ready.go",
			old:    "if r.disk.pastBarrier() {\n\t\tout.Messages",
			new:    "if true {\n\t\tout.Messages",
			checks: []check{seeds()},
		},
		{
			name: "vote-for-a-shorter-log", file: "internal/raft/election.go",
			old:    "last.Term == own.Term && last.Index >= own.Index",
			new:    "last.Term == own.Term",
			checks: []check{seeds()},
		},
		{
			name: "leader-counts-its-unsynced-copy", file: "internal/raft/commit.go",
			old:    "return r.log.synced",
			new:    "return r.log.last()",
			checks: []check{script("log")},
		},
		{
			name: "commit-past-the-match", file: "internal/raft/commit.go",
			old:    "min(r.follow.commit, r.follow.matched)",
			new:    "min(r.follow.commit, r.log.last())",
			checks: []check{script("log")},
		},
		{
			name: "sync-vouches-for-overwritten-entries", file: "internal/raft/follower.go",
			old:    "r.disk.cut(keep)",
			checks: []check{{"internal/raft", "^TestSyncOfOverwrittenEntries"}},
		},
		{
			name: "change-before-noop", file: "internal/raft/membership.go",
			old:    "return r.log.applied < r.lead.change",
			new:    "return false",
			checks: []check{script("membership")},
		},
	}
}

func shardMutants() []mutant {
	return []mutant{
		{
			name: "snapshot-skips-a-logged-split", file: "group/snapshot.go",
			old:    " && !r.splitsFirst(offer)",
			new:    "",
			checks: []check{story("ReplicaThatLoggedASplit")},
		},
		{
			name: "recall-outlives-a-checkpoint", file: "internal/apply/checkpoint.go",
			old:    "s.Forget()",
			new:    "",
			checks: []check{seeds(), {"internal/apply", "^TestWhatQueriesKeep"}},
		},
		{
			name: "truncate-past-checkpoint", file: "group/truncate.go",
			old:    "r.raft.Status(), r.storage.saved.Applied.Index",
			new:    "r.raft.Status(), r.meta.Applied.Index",
			checks: []check{seeds()},
		},
		{
			name: "skip-ownership-check", file: "internal/apply/commands.go",
			old:    "if !t.begin(call.Key) {",
			new:    "if t.begin(call.Key); false {",
			checks: []check{story("RetryGetsTheFirstResult"), seeds()},
		},
		{
			name: "read-skips-ownership-check", file: "internal/apply/query.go",
			old:    "case !t.begin(call.Key):",
			new:    "case !t.begin(call.Key) && false:",
			checks: []check{story("ReadHeldAcrossASplit")},
		},
		{
			name: "read-before-apply", file: "group/read.go",
			old:    "w.index = state.Index",
			new:    "w.index = 0",
			checks: []check{seeds()},
		},
		{
			name: "snapshot-overlaps-a-replica", file: "internal/host/snapshots.go",
			old:    "return !o.AbsorbedBy(d) })",
			new:    "return false })",
			checks: []check{story("SnapshotsOfAParentAndItsChild")},
		},
		{
			name: "truncate-while-right-half-has-one-copy", file: "group/truncate.go",
			old:    "if r.rightHalfIsFrail() {",
			new:    "if false {",
			checks: []check{story("ParentKeepsItsLog")},
		},
		{
			name: "ignore-tombstones", file: "internal/host/lifecycle.go",
			old:    " || self.Replica < h.replicas.tombstones[id]",
			checks: []check{story("OldMessagesOfAReplica")},
		},
		{
			name: "skip-an-unknown-command", file: "internal/apply/commands.go",
			old:    "outcome.Parked = fmt.Sprintf(\"entry %d: %v\", entry.Index, err)\n\t\t\t\treturn outcome, nil",
			new:    "break",
			checks: []check{story("CommandThatOnlyOneBuildHas")},
		},
		{
			name: "promote-a-parked-learner", file: "group/progress.go",
			old:    "p.Active && !p.Passive",
			new:    "p.Active",
			checks: []check{story("MoveOntoAParkedReplica")},
		},
	}
}

func onceMutants() []mutant {
	return []mutant{
		{
			name: "drop-records-at-split", file: "internal/apply/split.go",
			old:    "right.records = s.records.clone()",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			name: "checkpoint-omits-records", file: "internal/apply/checkpoint.go",
			old:    "stored.Data = r.Encode()",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			name: "run-below-low-water", file: "internal/apply/commands.go",
			old:    "call.Seq < r.LowWater",
			new:    "false",
			checks: []check{story("RetriesOutOfOrder")},
		},
		{
			name: "run-past-the-horizon", file: "internal/apply/commands.go",
			old:    "call.Birth < s.meta.Horizon || ",
			checks: []check{story("ClientIdlePastTheHorizon")},
		},
		{
			name: "refuse-an-overwritten-write", file: "group/propose.go",
			old:    "refusal.New(refusal.Uncertain,",
			new:    "refusal.New(refusal.NotLeader,",
			checks: []check{story("WriteOverwrittenOnItsLeader")},
		},
		{
			name: "client-restamps-an-uncertain-command", file: "internal/route/receipt.go",
			old:    "if c.uncertain {",
			new:    "if false {",
			checks: []check{story("ClientIdlePastTheHorizon")},
		},
		{
			name: "client-takes-a-lost-reply-for-a-refusal", file: "internal/route/node.go",
			old:    "p.mayHaveRun()",
			checks: []check{story("ClientIdlePastTheHorizon")},
		},
		{
			name: "client-raises-low-water-early", file: "internal/route/session.go",
			old:    "return s.oldest.seq",
			new:    "return s.newest.seq",
			checks: []check{seeds()},
		},
	}
}

func mergeMutants() []mutant {
	return []mutant{
		{
			name: "frozen-shard-serves", file: "internal/apply/tx.go",
			old:    "!t.shard.meta.Frozen() && ",
			checks: []check{story("CommandLoggedBehindAFreeze")},
		},
		{
			name: "commit-before-all-are-frozen", file: "group/merge.go",
			old:    "len(d.done) == len(m.Config.Voters)",
			new:    "len(d.done) > len(m.Config.Voters)/2",
			checks: []check{story("MergeAbortsUnlessEvery")},
		},
		{
			name: "drop-records-at-merge", file: "internal/apply/merge.go",
			old:    "s.records.unite(&right.records)",
			checks: []check{story("RetryGetsTheFirstResult")},
		},
		{
			name: "delete-right-replica-early", file: "internal/host/lifecycle.go",
			old:    "left.Needs(s.Replica)",
			new:    "false",
			checks: []check{story("AbsorbedReplicaStays")},
		},
		{
			name: "thaw-without-an-abort", file: "group/merge.go",
			old:    "r.proposeMergeStep(pb.MergeStep_STEP_ABORT, m.Attempt)",
			new:    "r.askRight(pb.MergeStep_STEP_THAW)",
			checks: []check{story("RightShardThawsOnly")},
		},
		{
			name: "merge-keeps-left-revision", file: "internal/apply/merge.go",
			old:    "m.Revision = max(m.Revision, other.Revision)",
			checks: []check{story("RetryGetsTheFirstResult"), story("AbortRacesCommit")},
		},
	}
}

func sleepMutants() []mutant {
	return []mutant{
		{
			name: "follower-sleeps-through-a-silent-leader", file: "group/sleep.go",
			old:    "r.hasten(node, r.env.ElectionTicks/2)",
			checks: []check{story("SleepingFollowersReplace")},
		},
		{
			name: "leader-sleeps-with-a-follower-behind", file: "internal/raft/sleep.go",
			old:    "!p.asleep && live(p.member.Node)",
			new:    "!p.asleep && live(p.member.Node) && p.match == r.log.last()",
			checks: []check{story("LeaderStaysAwake")},
		},
		{
			name: "pre-vote-wakes-nobody", file: "internal/raft/raft.go",
			old:    "if !m.Sleep {",
			new:    "if !m.Sleep && m.Kind != MsgPreVote {",
			checks: []check{story("FollowerThatIsBehindWakes")},
		},
		{
			name: "woken-follower-lets-its-leader-sleep", file: "internal/raft/raft.go",
			old:    "r.rouseLeader()",
			checks: []check{story("SleepingLeaderKeepsItsPlace")},
		},
		{
			name: "idle-group-never-sleeps", file: "internal/raft/replication.go",
			old:    "m.Sleep = r.lead.drowsy && p.match == r.log.last()",
			checks: []check{story("IdleGroupSendsAndWrites")},
		},
	}
}
