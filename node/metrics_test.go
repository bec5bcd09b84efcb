package node

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// scrape is a node's metrics, by name and labels as Prometheus reads them.
type scrape map[string]float64

func (c *cluster) scrape(i int) scrape {
	c.t.Helper()
	reply := httptest.NewRecorder()
	c.nodes[i].metricsHandler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		c.t.Fatalf("status %d: %s", reply.Code, reply.Body)
	}
	s := scrape{}
	for line := range strings.Lines(reply.Body.String()) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "shardd_") {
			s[series] = must(strconv.ParseFloat(value, 64))(c.t)
		}
	}
	return s
}

// total adds a series up over the nodes that run.
func (c *cluster) total(series string) (sum float64) {
	for i, n := range c.nodes {
		if n != nil {
			sum += c.scrape(i)[series]
		}
	}
	return sum
}

func (c *cluster) awaitTotal(series string, want float64) {
	c.t.Helper()
	c.eventually(fmt.Sprint(series, " adds up to ", want), func() bool { return c.total(series) == want })
}

func TestAlertsAndManualNameWhatIsExported(t *testing.T) {
	c := plan(t, 1)
	ca := c.secure()
	c.startAll()
	if s := c.scrape(0); s["shardd_member"]+s["shardd_ready"] != 0 || s["shardd_certificate_expiry_timestamp_seconds"] == 0 {
		t.Errorf("an empty node exports %v", s)
	}
	c.init()
	wantError(t, knock(c.ctx, c.rawTLS(0, ca.issue(t, certs.Read)), sharddpb.Admin_Split_FullMethodName), "needs the role admin")
	c.awaitTotal(`shardd_refusals_total{code="denied",of="rpc"}`, 1)
	c.eventually("the disk is measured", func() bool {
		s := c.scrape(0)
		return s[`shardd_disk_used_bytes{db="log"}`] > 0 && s[`shardd_disk_used_bytes{db="state"}`] > 0 && s["shardd_disk_free_bytes"] > 0
	})
	exported := slices.Collect(maps.Keys(c.scrape(0)))
	read := func(path string) string { return string(must(os.ReadFile(path))(t)) }

	selectors := regexp.MustCompile(`(shardd_\w+)(?:\{(\w+)=~?"([^"]*)"\})?(\{?)`).FindAllStringSubmatch(read("../deploy/alerts.yml"), -1)
	if len(selectors) == 0 {
		t.Error("the alerts name no metric")
	}
	for _, selector := range selectors {
		name, label, values, unread := selector[1], selector[2], selector[3], selector[4] != ""
		for value := range strings.SplitSeq(values, "|") {
			if unread || !slices.ContainsFunc(exported, func(series string) bool {
				has, labels, _ := strings.Cut(series, "{")
				return has == name && (label == "" || strings.Contains(labels, label+"="+strconv.Quote(value)))
			}) {
				t.Errorf("an alert selects %s, which is not exported", selector[0])
			}
		}
	}

	names := func(text string) []string {
		text = regexp.MustCompile(`_(bucket|sum|count)\b`).ReplaceAllString(text, "")
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`shardd_\w+`).FindAllString(text, -1))))
	}
	if documented, all := names(read("../docs/monitoring.md")), names(strings.Join(exported, " ")); !slices.Equal(documented, all) {
		t.Errorf("the manual lists\n%v\nand a node exports\n%v", documented, all)
	}
}

func TestMetricsAndLogFollowTheCluster(t *testing.T) {
	// No stall of the machine passes for a failure, so every figure is exact.
	c := plan(t, 3).timeout(patience).run()
	c.awaitFull()
	const calls = 20
	store, quiet, began := c.store(0), c.log.String(), time.Now()
	for range calls {
		must(store.Incr(c.ctx, "n", 1))(t)
	}
	c.wantValue(store, "n", strconv.Itoa(calls))
	// But a client sends a parcel again after a long silence, and each copy is counted.
	resent := time.Since(began) >= route.DefaultOptions(nil).Silence
	for series, want := range map[string]float64{
		`shardd_calls_total{kind="command"}`:                   calls,
		`shardd_calls_total{kind="query"}`:                     1,
		`shardd_parcel_duration_seconds_count{kind="command"}`: calls,
		`shardd_parcel_duration_seconds_count{kind="query"}`:   1,
	} {
		c.eventually(fmt.Sprint(series, " adds up to ", want), func() bool {
			total := c.total(series)
			return total == want || resent && total > want
		})
	}
	for series, want := range map[string]float64{
		`shardd_replicas{state="leading"}`:           2,
		`shardd_replicas{state="following"}`:         4,
		`shardd_budget_used_bytes{budget="parcels"}`: 0,
		"shardd_replicas_asleep":                     3,
		"shardd_apply_lag_entries":                   0,
		"shardd_controller_leader":                   1,
		"shardd_cluster_full":                        1,
		"shardd_ready":                               3,
	} {
		c.awaitTotal(series, want)
	}
	for series, least := range map[string]float64{
		"shardd_log_sync_entries_sum": 3 * calls, "shardd_log_sync_bytes_sum": 3 * calls, "shardd_apply_entries_sum": 3 * calls,
		"shardd_log_sync_duration_seconds_count": calls, "shardd_apply_duration_seconds_count": calls, "shardd_checkpoint_duration_seconds_count": 3,
		// The controller's second and third voters start from snapshots.
		`shardd_snapshots_total{outcome="sent"}`: 2, `shardd_snapshots_total{outcome="installed"}`: 2,
		`shardd_snapshot_bytes_total{direction="in"}`: 1, `shardd_snapshot_bytes_total{direction="out"}`: 1,
	} {
		c.eventually(fmt.Sprint(series, " adds up to at least ", least), func() bool { return c.total(series) >= least })
	}
	if log := c.log.String(); log != quiet || c.log.has("level=WARN") || c.log.has("level=ERROR") {
		t.Errorf("a healthy cluster warned, or logged this as it served and slept:\n%s", strings.TrimPrefix(log, quiet))
	}

	shard := c.shard("kv")
	victim, name := index(shard.GetLeader()), shard.GetLeader()
	won := c.total("shardd_elections_won_total") - c.scrape(victim)["shardd_elections_won_total"]
	c.kill(victim)
	c.awaitTotal(`shardd_nodes{state="silent"}`, 2)
	c.eventually("an election is counted", func() bool { return c.total("shardd_elections_won_total") > won })
	if !c.log.has("level=WARN", "process is gone", "peer="+name) {
		t.Error("nobody logged the death")
	}
	c.start(victim)
	c.eventually("the return is logged", func() bool { return c.log.has("a peer is back", "peer="+name) })
}

func TestScrapeOutlastsAStuckLoop(t *testing.T) {
	t.Parallel()
	c := running(t, 1)
	release := make(chan struct{})
	defer close(release)
	c.nodes[0].member().loop.Post(func() { <-release })
	s := c.scrape(0)
	if _, guessed := s["shardd_replicas_asleep"]; guessed || s["shardd_ready"] != 0 || s["shardd_loop_delay_seconds"] < 1 || s["shardd_log_sync_entries_count"] == 0 {
		t.Errorf("it exports %v", s)
	}
}

func TestHealthService(t *testing.T) {
	c := plan(t, 2).timeout(briskTimeout)
	c.startAll()
	health := healthpb.NewHealthClient(c.raw(1))
	watch := must(health.Watch(c.ctx, &healthpb.HealthCheckRequest{Service: "shardd.v1.Data"}))(t)
	wantNext := func(want healthpb.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if got := must(watch.Recv())(t).GetStatus(); got != want {
			t.Fatalf("a watcher is told %v, want %v", got, want)
		}
	}
	wantNext(healthpb.HealthCheckResponse_NOT_SERVING)
	c.init()
	wantNext(healthpb.HealthCheckResponse_SERVING)
	if _, err := health.Check(c.ctx, &healthpb.HealthCheckRequest{Service: "other"}); status.Code(err) != codes.NotFound {
		t.Errorf("an unknown service gets %v", err)
	}
	c.stop(0)
	wantNext(healthpb.HealthCheckResponse_NOT_SERVING)
	c.eventually("Check agrees", func() bool {
		return must(health.Check(c.ctx, &healthpb.HealthCheckRequest{}))(t).GetStatus() == healthpb.HealthCheckResponse_NOT_SERVING
	})
}
