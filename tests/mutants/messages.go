package main

// messageMutants break what has each message take effect once, and in order.
func messageMutants() []mutant {
	return []mutant{
		{
			// Rule: A receiver runs a pair's messages in order, and only those above its mark.
			name: "delivery-ignores-the-mark", file: "internal/apply/deliver.go",
			old:    "row.GetNumber() <= mark.GetThrough()",
			new:    "row.GetNumber() < mark.GetThrough()",
			checks: []check{applier("ADeliveryThatComesAgain")},
		},
		{
			// Rule: A receiver runs a pair's messages in order, and only those above its mark.
			name: "delivery-skips-a-message-that-waits", file: "internal/apply/deliver.go",
			old:    "result) {\n\t\t\tbreak",
			new:    "result) {\n\t\t\tcontinue",
			checks: []check{applier("AWaitOrALockHoldsUp")},
		},
		{
			name: "message-ignores-a-lock", file: "internal/apply/deliver.go",
			old:    "if t.lockedOut(false) {",
			new:    "if false {",
			checks: []check{applier("AWaitOrALockHoldsUp")},
		},
		{
			// Rule: A mark outlasts every delivery that it must turn away.
			name: "old-delivery-runs", file: "internal/apply/deliver.go",
			old:    "base.Time(d.GetBirth()) < m.Horizon",
			new:    "false",
			checks: []check{applier("AnOldDelivery")},
		},
		{
			// Rule: A mark outlasts every delivery that it must turn away.
			name: "mark-lapses-before-its-deliveries-are-old", file: "internal/apply/deliver.go",
			old:    "lapses := base.Time(mark.GetBirth()) + 1",
			new:    "lapses := base.Time(1)",
			checks: []check{applier("AnOldDelivery")},
		},
		{
			// Rule: A mark outlasts every delivery that it must turn away.
			name: "mark-lapses-on-a-late-retirement", file: "internal/apply/deliver.go",
			old:    "mark.GetThrough() > done.GetThrough()",
			new:    "false",
			checks: []check{applier("AMarkLasts")},
		},
		{
			// Rule: A message leaves its outbox only once it has run, or as a failed message.
			name: "failed-message-is-dropped", file: "internal/apply/deliver.go",
			old:    "\t\tt.keepFailed(message, describeFailure(failure))\n",
			checks: []check{applier("AFailedMessage")},
		},
		{
			// Rule: A message leaves its outbox only once it has run, or as a failed message.
			name: "sender-deletes-what-has-not-run", file: "internal/apply/outbox.go",
			old:    "number <= reached.GetThrough() ||",
			new:    "reached != nil ||",
			checks: []check{applier("AWaitOrALockHoldsUp")},
		},
		{
			// Rule: A message leaves its outbox only once it has run, or as a failed message.
			name: "message-to-a-dropped-space-is-lost", file: "internal/apply/outbox.go",
			old:    "\t\t\tt.keepFailed(t.readMessage(id), whySpaceGone(to))\n",
			checks: []check{applier("AMessageToADroppedSpace")},
		},
		{
			name: "outbox-has-no-limit", file: "internal/apply/send.go",
			old:    "case waiting >= keyLimit &&",
			new:    "case waiting >= 8*keyLimit &&",
			checks: []check{applier("KeysThatSendEachOther")},
		},
		{
			name: "full-outboxes-wait-for-each-other", file: "internal/apply/send.go",
			old:    "waiting > t.mail.senderBytes",
			new:    "true",
			checks: []check{applier("AFullOutboxOfMessages")},
		},
		{
			name: "thawed-shard-forgets-its-errands", file: "group/structural.go",
			old:    "raft.Leader && r.meta.RunsOnce() {",
			new:    "raft.Leader && r.meta.Sealed {",
			checks: []check{story("MessagesGoOnAfterAMerge")},
		},
		{
			// Rule: A message leaves its outbox only once it has run, or as a failed message.
			name: "drop-leaves-messages-behind", file: "internal/apply/agenda/backlog.go",
			old:    "foreign(p.to) && len(p.waiting) > len(p.overdue(a.clock))",
			new:    "foreign(p.to) && len(p.waiting) < 0",
			checks: []check{story("ADropWaitsForItsMessages")},
		},
		{
			// Rule: A restored message goes to no space outside its restore, unless an operator names one.
			name: "retry-from-a-copy-reaches-the-original", file: "internal/apply/stuck.go",
			old:    "message.GetTo().GetSpace() == 0 && toSpace == \"\"",
			new:    "false",
			checks: []check{{"node", "^TestRestoredMessagesReachOnly"}},
		},
	}
}
