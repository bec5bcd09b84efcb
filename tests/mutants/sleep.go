package main

func sleepMutants() []mutant {
	return []mutant{
		{
			name: "candidate-that-gave-up-ignores-news", file: "group/sleep.go",
			old:    "r.Reconsider()\n\tr.ResumeCampaign()",
			new:    "r.Reconsider()",
			checks: []check{story("ReplicasThatGaveUp")},
		},
		{
			name: "follower-sleeps-through-a-silent-leader", file: "group/fastelection.go",
			old:    "r.raft.ForgetLeader()",
			new:    "if r.raft.Asleep() {\nreturn\n}\nr.raft.ForgetLeader()",
			checks: []check{story("SleepingFollowersReplace")},
		},
		{
			name: "sleeping-groups-all-campaign-at-once", file: "group/sleep.go",
			old:    "r.startFastElection(node, r.env.ElectionTicks/2)",
			checks: []check{story("SleepingGroupsTakeTurns")},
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
			old:    "r.wakeLeader()",
			checks: []check{story("SleepingLeaderKeepsItsPlace")},
		},
		{
			name: "idle-group-never-sleeps", file: "internal/raft/replication.go",
			old:    "m.Sleep = r.lead.fallingAsleep && p.match == r.log.last()",
			checks: []check{story("IdleGroupSendsAndWrites")},
		},
	}
}
