package sim

import (
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/shardctl/planner"
)

// plan is what a seed draws before its run starts.
type plan struct {
	nodes, zones int
	// sturdy runs keep every group on three voters or more, so that any one node can be lost.
	sturdy bool
	leases bool
	// firstFormat is the cluster version of the build that founds the cluster. Zero is the newest.
	firstFormat base.ClusterVersion
	tuning      host.Tuning

	clients, workers, keys int
	// tellers is how many workers the bank has. It is not opened if that is zero.
	tellers int
	// keep is for how long the main space keeps its changes. Nobody reads them if that is zero.
	keep time.Duration
	// think is the mean pause between a worker's calls, and patience the longest that one may take.
	think, patience time.Duration

	storm time.Duration
	// faultEvery and changeEvery are the mean times between faults, and between an operator's requests.
	faultEvery, changeEvery time.Duration
	// faults is the kinds that this run uses. Leaving some out lets the others go deeper.
	faults []fault
	// latency and syncTime are the means on a good day.
	latency, syncTime time.Duration
	// slowEvaluations is the share of evaluations that take about a heartbeat interval.
	slowEvaluations float64
}

func drawPlan(r *rand.Rand) plan {
	p := plan{
		nodes:       pick(r, 1, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7),
		zones:       pick(r, 1, 1, 2, 3),
		tuning:      drawTuning(r),
		clients:     1 + r.IntN(3),
		workers:     2 + r.IntN(5),
		keys:        2 + r.IntN(10),
		think:       time.Duration(pick(r, 20, 60, 150)) * time.Millisecond,
		patience:    time.Duration(pick(r, 300, 2000, 6000)) * time.Millisecond,
		storm:       time.Duration(pick(r, 4, 6, 10)) * time.Second,
		faultEvery:  time.Duration(pick(r, 150, 400, 1000)) * time.Millisecond,
		changeEvery: time.Duration(pick(r, 100, 300, 900)) * time.Millisecond,
		latency:     time.Duration(pick(r, 100, 2000, 15000)) * time.Microsecond,
		syncTime:    time.Duration(pick(r, 200, 3000, 20000)) * time.Microsecond,
	}
	if p.latency+p.syncTime > 10*time.Millisecond {
		// With one call to a delta and a slow commit, a shard could not keep up with its clients even in calm.
		p.tuning.EntryBytes = max(p.tuning.EntryBytes, 500)
	}
	p.sturdy = p.nodes >= 3 && r.IntN(4) > 0
	for _, f := range faults() {
		if r.IntN(5) < 3 {
			p.faults = append(p.faults, f)
		}
	}
	p.leases = r.IntN(2) == 0
	p.slowEvaluations = pick(r, 0, 0.02, 0.1)
	p.firstFormat = pick(r, base.ClusterV1, 0, 0)
	p.tellers = pick(r, 0, 2, 4)
	if p.tellers > 0 {
		p.workers = 2 // The bank takes their place, so that a run stays quick.
	}
	p.keep = pick(r, 0, base.MinKeepChanges, 3*time.Second, base.MaxKeepChanges, base.MaxKeepChanges)
	p.tuning.ChangePageBytes = pick(r, 512, 4096, p.tuning.ChangePageBytes)
	return p
}

// drawTuning makes logs, budgets and chunks tiny more often than not, so that rare paths are common.
func drawTuning(r *rand.Rand) host.Tuning {
	t := host.DefaultTuning()
	t.ElectionTicks = pick(r, 3, 4, 6)
	t.SleepTicks = pick(r, 0, 1, 3, t.SleepTicks)
	t.Campaigns = pick(r, 1, t.Campaigns)
	t.ReplyLife = pick(r, time.Second, 5*time.Second, t.ReplyLife)
	t.PendingBytes = pick(r, 600, 4000, t.PendingBytes)
	t.WatchBytes = pick(r, 6000, t.WatchBytes, t.WatchBytes)
	t.EntryBytes = pick(r, 1, 500, t.EntryBytes, t.EntryBytes)
	t.DeltasInFlight, t.DeltaBytes = pick(r, 1, t.DeltasInFlight, t.DeltasInFlight), pick(r, 1000, t.DeltaBytes, t.DeltaBytes)
	t.ApplyBytes = pick(r, 1, 400, t.ApplyBytes)
	t.GatherBytes, t.GatherTicks = pick(r, 0, 300, t.GatherBytes), pick(r, 1, t.ElectionTicks/2)
	t.NodeBacklogBytes = pick(r, 500, t.NodeBacklogBytes, t.NodeBacklogBytes)
	t.CacheBytes = pick(r, 0, 500, t.CacheBytes)
	t.CheckpointTicks = pick(r, 1, 5, t.CheckpointTicks)
	t.CheckpointBytes = pick(r, 400, 3000, t.CheckpointBytes)
	t.LogBytes = pick(r, 0, 0, 600, t.LogBytes)
	t.CatchUpBytes = pick(r, 4000, t.CatchUpBytes)
	t.ShownEntries = pick(r, 0, 0, 4)
	t.SnapshotChunkBytes = pick(r, 512, 4096, t.SnapshotChunkBytes)
	t.AppendBytes = pick(r, 1, 400, t.AppendBytes)
	t.InflightBytes = pick(r, 200, 2000, t.InflightBytes)
	t.UncommittedBytes = pick(r, 300, t.UncommittedBytes)
	// As on a real node, a backlog has room for the largest entry. A learner would otherwise copy too slowly to catch up.
	t.BacklogBytes = pick(r, 2000, t.BacklogBytes)
	t.DirtyBytes = pick(r, 600, t.DirtyBytes, t.DirtyBytes)
	t.SaveBytes = pick(r, 1, t.SaveBytes)
	t.Snapshots = pick(r, 1, t.Snapshots)
	t.ClockSkew = pick(r, 500*time.Millisecond, t.ClockSkew, time.Minute)
	t.Balancing = drawBalancing(r)
	drawMemory(r, &t)
	return t
}

// drawBalancing has the balancer act within seconds, on a few hundred bytes.
func drawBalancing(r *rand.Rand) shardctl.Balancing {
	splitBytes := pick[uint64](r, 200, 500, 1<<20)
	return shardctl.Balancing{
		Off: r.IntN(3) == 0, RepairAfter: time.Duration(pick(r, 1, 3)) * time.Second,
		SplitBytes: splitBytes, MergeBytes: splitBytes / pick[uint64](r, 2, 8), SplitRate: pick[uint64](r, 20, 50_000),
		HandsOff: 2 * time.Second, Backoff: 50 * time.Millisecond, RiseAfter: pick(r, time.Second, time.Hour),
		Limits: planner.Limits{
			MovesPerNode: pick(r, 1, 4), MinBytes: pick[uint64](r, 200, 1<<20), MinRate: pick[float64](r, 20, 500),
			MoveCooldown: time.Second, SplitAfter: time.Second, MergeAfter: time.Second,
		},
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
