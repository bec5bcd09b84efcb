package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	sharddpb "github.com/shardd/shardd/proto"
)

// State is a node as one scrape finds it.
type State struct {
	// Member says whether the node belongs to a cluster, and Ready whether it can serve.
	Member, Ready bool
	// Halted is set while a member waits for a recovery to finish, and has no loop.
	Halted bool
	// CertificateExpiry is zero without TLS.
	CertificateExpiry time.Time
	Budgets           []base.Budget
	// DroppedLogLines counts those that the log did not take.
	DroppedLogLines uint64
	// LoopDelay is how long the scrape waited for a member's loop. Loop is nil if it gave up.
	LoopDelay time.Duration
	Loop      *LoopState
}

// LoopState is what only the loop may read.
type LoopState struct {
	host.Census
	Status *sharddpb.StatusResponse
	// Controlling is set on the controller's leader, which alone knows the shards' health.
	Controlling bool
}

// stateCollector reads the state once for each scrape.
type stateCollector func() State

// Describe promises no names, since they depend on the state.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

func (read stateCollector) Collect(to chan<- prometheus.Metric) {
	s, out := read(), samples(to)
	out.gauge("member", "1 if the node belongs to a cluster.", truth(s.Member))
	out.gauge("ready", "1 if the node is in touch with its cluster, has caught up, and is not stopping.", truth(s.Ready))
	out.gauge("halted", "1 while the node waits for a recovery to finish.", truth(s.Halted))
	out <- prometheus.MustNewConstMetric(describe("log_lines_dropped_total", "Lines that the node's log did not take."),
		prometheus.CounterValue, float64(s.DroppedLogLines))
	if !s.CertificateExpiry.IsZero() {
		out.gauge("certificate_expiry_timestamp_seconds", "When the node's certificate expires.", float64(s.CertificateExpiry.Unix()))
	}
	if s.Member && !s.Halted {
		out.gauge("loop_delay_seconds", "How long this scrape waited for the node's event loop.", s.LoopDelay.Seconds())
	}
	if s.Loop != nil {
		s.Budgets = slices.Concat(s.Budgets, s.Loop.Budgets)
		out.census(s.Loop.Census)
		out.cluster(s.Loop.Status, s.Loop.Controlling)
	}
	for _, b := range s.Budgets {
		out.labelled("budget_used_bytes", "Memory that is taken of a budget.", "budget", map[string]int{b.Name: b.Used})
		out.labelled("budget_limit_bytes", "Memory at which a budget pushes back.", "budget", map[string]int{b.Name: b.Limit})
	}
}

// samples takes the metrics of one scrape.
type samples chan<- prometheus.Metric

func (out samples) census(c host.Census) {
	out.labelled("replicas", "Replicas on this node.", "state", map[string]int{
		"leading": c.Leading, "following": c.Following, "leaderless": c.Leaderless, "empty": c.Empty, "parked": c.Parked,
	})
	out.gauge("replicas_asleep", "Replicas whose shard is idle.", float64(c.Asleep))
	out.gauge("barred_calls", "Calls that are barred because they crashed or hung a node.", float64(c.Bars))
	out.labelled("messages", "Messages between keys in the shards that the node leads. Those that are overdue also count as waiting.", "state",
		map[string]int{"waiting": c.WaitingMessages, "overdue": c.OverdueMessages, "failed": c.FailedMessages})
	out.gauge("apply_lag_entries", "The most committed entries that a replica has yet to apply.", float64(c.ApplyLag))
	out <- prometheus.MustNewConstMetric(describe("elections_won_total", "Times that a replica here became leader."), prometheus.CounterValue, float64(c.Elected))
	out.labelled("snapshots_active", "Snapshots under way.", "direction", map[string]int{"out": c.SendingSnapshots, "in": c.ReceivingSnapshots})
	if c.DiskFree > 0 || c.DiskFull { // Otherwise it has not been measured.
		out.gauge("disk_free_bytes", "Free space, in the fuller of the node's directories.", float64(c.DiskFree))
	}
	out.gauge("disk_full", "1 while the node refuses commands for lack of space.", truth(c.DiskFull))
	out.gauge("disk_stalled", "1 while a write to the disk does not return.", truth(c.DiskStalled))
}

func (out samples) cluster(status *sharddpb.StatusResponse, controlling bool) {
	out.labelled("nodes", "The cluster's nodes, as this one sees them.", "state", map[string]int{
		"live": int(status.GetLiveNodes()), "silent": int(status.GetNodes() - status.GetLiveNodes()),
	})
	out.gauge("controller_leader", "1 if this node leads the controller.", truth(controlling))
	if controlling {
		out.gauge("cluster_shards", "Shards in all spaces.", float64(status.GetShards()))
		out.gauge("cluster_healthy", "1 if every shard has a leader that serves.", truth(status.GetHealthy()))
		out.gauge("cluster_full", "1 if also every replica is in place and caught up.", truth(status.GetFull()))
	}
}

func (out samples) gauge(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
}

func (out samples) labelled(name, help, label string, values map[string]int) {
	for which, value := range values {
		out <- prometheus.MustNewConstMetric(describe(name, help, label), prometheus.GaugeValue, float64(value), which)
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "", name), help, labels, nil)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
