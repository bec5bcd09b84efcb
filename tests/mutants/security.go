package main

func securityMutants() []mutant {
	rules, readRole := check{"node", "^TestEveryRPCHasARule$"}, check{"node", "^TestReadRoleRunsNoCommand$"}
	return []mutant{
		{
			name: "allow-rpc-without-rule", file: "rpc/access.go",
			old:    "if need == 0 {",
			new:    "if false {",
			checks: []check{rules},
		},
		{
			name: "forward-with-node-role", file: "rpc/peer/forward.go",
			old:    "peers.self.onBehalf(peers.calling(ctx, to))",
			new:    "peers.calling(ctx, to)",
			checks: []check{readRole},
		},
		{
			name: "believe-claimed-role", file: "rpc/peer/origin.go",
			old:    " && id.Role == certs.Node {",
			new:    " {",
			checks: []check{readRole},
		},
		{
			name: "stream-commands-for-reader", file: "rpc/stream.go",
			old:    "c.readOnly != nil &&",
			new:    "false &&",
			checks: []check{readRole},
		},
		{
			name: "limited-rpc-without-limit", file: "rpc/limits.go",
			old:    "\treturn nil\n}\n\n// admitting",
			new:    "\treturn &limit{}\n}\n\n// admitting",
			checks: []check{{"node", "^TestLimitedCertificateOnEveryRPC$"}},
		},
		{
			name: "limited-parcel-for-any-shard", file: "rpc/stream.go",
			old:    "next.needs.check(backend.Host); refused != nil {",
			new:    "next.needs.check(backend.Host); false {",
			checks: []check{{"node", "^TestLimitedCertificateOnEveryRPC$"}},
		},
		{
			name: "limited-transaction-names-any-space", file: "rpc/limitparcels.go",
			old:    "	delete(n.named, space.ID)\n",
			new:    "	clear(n.named)\n",
			checks: []check{{"node", "^TestLimitedCertificateOnEveryRPC$"}},
		},
		{
			name: "bad-certificate-means-dead", file: "rpc/peer/lane.go",
			old:    "case errors.Is(err, syscall.ECONNREFUSED):",
			new:    "case Distrusted(err) && !l.peers.warnings.since.IsZero(), errors.Is(err, syscall.ECONNREFUSED):",
			checks: []check{{"rpc/peer", "^TestFailedHandshakeIsNotADeadProcess$"}},
		},
	}
}
