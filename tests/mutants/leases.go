package main

func leaseMutants() []mutant {
	return []mutant{
		{
			name: "transfer-to-a-wrong-clock", file: "group/orders.go",
			old:    "canLeadWell(to)",
			new:    "canLead(to)",
			checks: []check{story("TransferEndsIfItsTargetsClock")},
		},
		{
			// Rule: A lease ends before its followers' promises to elect nobody do.
			name: "lease-never-runs-out", file: "internal/raft/lease.go",
			old:    " && r.opts.Uptime < time.Duration(round)+LeaseTime",
			checks: []check{story("LeaseOfAPausedLeader")},
		},
		{
			// Rule: A promise outlasts a lost connection and a restart.
			name: "reset-ends-a-promise", file: "internal/raft/election.go",
			old:    "r.leader = base.Member{}\n",
			new:    "r.leader, r.promise = base.Member{}, promise{}\n",
			checks: []check{story("PromiseOutlastsAConnectionReset")},
		},
		{
			// Rule: A promise outlasts a lost connection and a restart.
			name: "restart-ends-a-promise", file: "internal/raft/raft.go",
			old:    "r.makePromise()",
			checks: []check{story("PromiseOutlastsARestart")},
		},
		{
			// Rule: A leader that has told another to campaign takes no more leases in its term.
			name: "lease-after-an-order-to-campaign", file: "internal/raft/transfer.go",
			old:    "r.lead.renounceLeases()",
			new:    "r.lead.dropLease()",
			checks: []check{story("LeaseIsNotTakenAgain")},
		},
		{
			name: "stamp-with-an-outvoted-clock", file: "internal/host/clock.go",
			old:    "h.env.Now = c.borrowed.Add(now.Uptime)",
			checks: []check{story("SoleReplicaWhoseClockJumps")},
		},
	}
}
