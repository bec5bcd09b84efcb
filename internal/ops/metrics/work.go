package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// Work observes a node's jobs, snapshots and files.
type Work struct {
	syncTime, syncEntries, syncBytes prometheus.Histogram
	applyTime, applyEntries          prometheus.Histogram
	checkpointTime                   prometheus.Histogram

	calls, snapshots, snapshotBytes *prometheus.CounterVec
	commands, queries, panics       prometheus.Counter
	sent, unsent, installed         prometheus.Counter
	bytesOut, bytesIn               prometheus.Counter

	files, debt *prometheus.GaugeVec

	handlers *Calls
}

// NewWork returns Work that has seen nothing, on a node that has these machines.
func NewWork(machines definition.Machines) *Work {
	w := &Work{
		handlers:       NewCalls(machines),
		syncTime:       prometheus.NewHistogram(durations("log_sync_duration_seconds", "Time to write and sync one batch of the log.")),
		syncEntries:    prometheus.NewHistogram(sizes("log_sync_entries", "Entries in one batch of the log.", 1)),
		syncBytes:      prometheus.NewHistogram(sizes("log_sync_bytes", "Size of the entries in one batch of the log.", 256)),
		applyTime:      prometheus.NewHistogram(durations("apply_duration_seconds", "Time for one turn of a shard to apply entries and answer reads.")),
		applyEntries:   prometheus.NewHistogram(sizes("apply_entries", "Entries that a shard applied in one turn.", 1)),
		checkpointTime: prometheus.NewHistogram(durations("checkpoint_duration_seconds", "Time to write and sync one batch of shards' state.")),

		calls:         counters("calls_total", "Commands and queries that this node ran for clients.", "kind"),
		panics:        prometheus.NewCounter(prometheus.CounterOpts{Namespace: namespace, Name: "handler_panics_total", Help: "Times that a handler panicked."}),
		snapshots:     counters("snapshots_total", "Snapshots that have ended.", "outcome"),
		snapshotBytes: counters("snapshot_bytes_total", "Size of the chunks of snapshots.", "direction"),

		files: gauges("disk_used_bytes", "Size of a DB's files.", "db"),
		debt:  gauges("disk_compaction_debt_bytes", "What a DB has yet to compact.", "db"),
	}
	w.commands, w.queries = w.calls.WithLabelValues("command"), w.calls.WithLabelValues("query")
	w.sent, w.unsent, w.installed = w.snapshots.WithLabelValues("sent"), w.snapshots.WithLabelValues("unsent"), w.snapshots.WithLabelValues("installed")
	w.bytesOut, w.bytesIn = w.snapshotBytes.WithLabelValues("out"), w.snapshotBytes.WithLabelValues("in")
	return w
}

// Calls returns the part that follows each of the machines' handlers.
func (w *Work) Calls() *Calls { return w.handlers }

// Ran takes a job that has succeeded, before it goes back to the host.
func (w *Work) Ran(done job.Job, took time.Duration) {
	switch j := done.(type) {
	case *job.Append:
		w.syncTime.Observe(took.Seconds())
		w.appended(j)
	case *job.Run:
		w.applyTime.Observe(took.Seconds())
		w.applied(j)
	case *job.Save:
		w.checkpointTime.Observe(took.Seconds())
	case *job.Install:
		w.installed.Inc()
	}
}

func (w *Work) appended(j *job.Append) {
	entries, bytes := 0, 0
	for i := range j.Writes {
		for _, entry := range j.Writes[i].Entries {
			entries, bytes = entries+1, bytes+len(entry.Data)
		}
	}
	if entries > 0 {
		w.syncEntries.Observe(float64(entries))
		w.syncBytes.Observe(float64(bytes))
	}
}

// applied counts commands only where a client waits for them, so that nodes' figures add up.
func (w *Work) applied(j *job.Run) {
	if len(j.Entries) > 0 {
		w.applyEntries.Observe(float64(len(j.Entries)))
	}
	if j.Pool() == job.Control {
		return
	}
	w.handlers.ran(&j.Tally)
	for _, p := range j.Panics {
		w.panics.Add(float64(p.Count))
	}
	commands, queries := 0, 0
	for _, answers := range j.Outcome.Answers {
		for _, section := range answers.Sections {
			commands += section.Calls
		}
	}
	if j.Evaluation != nil {
		for _, section := range j.Evaluation.Answers {
			commands += section.Calls
		}
	}
	for i := range j.Reads {
		queries += j.Reads[i].Answer.Calls
	}
	w.commands.Add(float64(commands))
	w.queries.Add(float64(queries))
}

// SnapshotEnded takes the end of an attempt to send a snapshot.
func (w *Work) SnapshotEnded(err error) {
	if err == nil {
		w.sent.Inc()
	} else {
		w.unsent.Inc()
	}
}

// ChunkSent takes a chunk of a snapshot on its way out.
func (w *Work) ChunkSent(chunk []byte) { w.bytesOut.Add(float64(len(chunk))) }

// ChunkReceived takes a chunk of a snapshot that has arrived.
func (w *Work) ChunkReceived(chunk []byte) { w.bytesIn.Add(float64(len(chunk))) }

// MeasureFiles asks the DBs for their size. They may wait for the disk, which a scrape must not.
func (w *Work) MeasureFiles(d *disk.Disk) {
	for db, usage := range map[string]pebbledb.Usage{"log": d.Log.Usage(), "state": d.State.Usage()} {
		w.files.WithLabelValues(db).Set(float64(usage.Files))
		w.debt.WithLabelValues(db).Set(float64(usage.CompactionDebt))
	}
}

func (w *Work) collectors() []prometheus.Collector {
	return []prometheus.Collector{
		w.syncTime, w.syncEntries, w.syncBytes, w.applyTime, w.applyEntries, w.checkpointTime,
		w.calls, w.panics, w.snapshots, w.snapshotBytes, w.files, w.debt, w.handlers,
	}
}
