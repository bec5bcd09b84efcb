package status

import "github.com/shardd/shardd/shardctl/words"

// messageNotes names the shards that have messages which are overdue or have failed. They serve all the same.
func (r *Reporter) messageNotes() []string {
	var notes problems
	for s := range r.layout.UserShards() {
		report := r.view.ReportOf(s)
		backlog := report.GetBacklog()
		if overdue := int(backlog.GetOverdue()); report.GetLeading() && overdue > 0 {
			notes.add("shard %d of space %q has %s overdue; the oldest is from key %.256q: %s; see \"shardctl messages\"",
				s.Group, s.Space.Name, words.Count(overdue, "message"), backlog.GetOldestKey(), backlog.GetOldestWhy())
		}
		if failed := int(backlog.GetFailed()); report.GetLeading() && failed > 0 {
			notes.add("shard %d of space %q keeps %s; see \"shardctl messages\"", s.Group, s.Space.Name, words.Count(failed, "failed message"))
		}
	}
	return notes.lines
}
