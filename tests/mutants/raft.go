package main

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
