package status

// timerNotes names the timers that wait because their handlers cannot be run. Their shards serve all the same.
func (r *Reporter) timerNotes() []string {
	var notes problems
	for s := range r.layout.UserShards() {
		if report := r.view.ReportOf(s); report.GetLeading() && report.GetWaitingTimer() != nil {
			timer := report.GetWaitingTimer()
			notes.add("timer %q of key %.256q in shard %d of space %q is due, and waits: %s",
				timer.GetName(), timer.GetKey(), s.Group, s.Space.Name, timer.GetWhy())
		}
	}
	return notes.lines
}
