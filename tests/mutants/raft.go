package main

func raftMutants() []mutant {
	return []mutant{
		{
			// Rule: A leader commits by counting copies only for an entry of its own term.
			name: "commit-old-term-by-counting", file: "internal/raft/commit.go",
			old:    "index <= r.log.commit || r.log.id(index).Term != r.hard.Term",
			new:    "index <= r.log.commit",
			checks: []check{script("log")},
		},
		{
			// Rule: A replica votes once in a term, across restarts too.
			name: "forget-vote-on-restart", file: "internal/raft/raft.go",
			old:    "hard: stored.Hard,",
			new:    "hard: HardState{Term: stored.Hard.Term},",
			checks: []check{story("VoteInAChildsElection")},
		},
		{
			// Rule: A follower acknowledges only what it has synced.
			name: "acknowledge-before-sync", file: "internal/raft/ready.go",
			old:    "min(r.follow.matched, r.log.synced)",
			new:    "r.follow.matched",
			checks: []check{seeds()},
		},
		{
			// Rule: A joint configuration needs a majority of each side.
			name: "one-majority-when-joint", file: "internal/raft/quorum.go",
			old:    "if c.Joint() {",
			new:    "if false {",
			checks: []check{script("membership")},
		},
		{
			// Rule: A read's index covers the leader's no-op, and so all that earlier leaders committed.
			name: "read-before-noop", file: "internal/raft/read.go",
			old:    "max(r.log.commit, l.noop)",
			new:    "r.log.commit",
			checks: []check{script("reads")},
		},
		{
			// Rule: A majority confirms the leader, in a round of heartbeats that began after the read.
			name: "read-on-old-heartbeats", file: "internal/raft/read.go",
			old:    "round: l.round + 1}",
			new:    "round: l.round}",
			checks: []check{script("reads")},
		},
		{
			// Rule: No message leaves before its term and vote are synced.
			name: "speak-before-term-is-durable", file: "internal/raft/ready.go",
			old:    "if r.disk.pastBarrier() {\n\t\tout.Messages",
			new:    "if true {\n\t\tout.Messages",
			checks: []check{seeds()},
		},
		{
			// Rule: A vote goes only to a log that is as up to date, so a leader has every committed entry.
			name: "vote-for-a-shorter-log", file: "internal/raft/election.go",
			old:    "last.Term == own.Term && last.Index >= own.Index",
			new:    "last.Term == own.Term",
			checks: []check{seeds()},
		},
		{
			// Rule: A leader sends before its own sync, but counts its copy only after.
			name: "leader-counts-its-unsynced-copy", file: "internal/raft/commit.go",
			old:    "return r.log.synced",
			new:    "return r.log.last()",
			checks: []check{script("log")},
		},
		{
			// Rule: A follower commits only as far as its log is known to match.
			name: "commit-past-the-match", file: "internal/raft/commit.go",
			old:    "min(r.follow.commit, r.follow.matched)",
			new:    "min(r.follow.commit, r.log.last())",
			checks: []check{script("log")},
		},
		{
			// Rule: A sync does not count for entries that were overwritten while it ran.
			name: "sync-vouches-for-overwritten-entries", file: "internal/raft/follower.go",
			old:    "r.disk.cut(keep)",
			checks: []check{{"internal/raft", "^TestSyncOfOverwrittenEntries"}},
		},
		{
			// Rule: A change of members, a split or a step of a merge waits until the leader has applied its no-op and
			// every earlier such change.
			name: "change-before-noop", file: "internal/raft/membership.go",
			old:    "return r.log.applied < r.lead.change",
			new:    "return false",
			checks: []check{script("membership")},
		},
	}
}
