package main

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// metric is one figure of a measurement.
type metric struct {
	title, unit string
	of          func(measurement) float64
}

var (
	rate       = metric{"calls/s", "", func(m measurement) float64 { return float64(m.calls) / m.elapsed.Seconds() }}
	p50        = metric{"p50", " ms", func(m measurement) float64 { return milliseconds(m.p50) }}
	p99        = metric{"p99", " ms", func(m measurement) float64 { return milliseconds(m.p99) }}
	pause      = metric{"longest pause", " ms", func(m measurement) float64 { return milliseconds(m.pause) }}
	serverCPU  = metric{"servers' CPU a call", " µs", func(m measurement) float64 { return m.perCall(m.serverCPU) }}
	clientCPU  = metric{"client's CPU a call", " µs", func(m measurement) float64 { return m.perCall(m.clientCPU) }}
	peakMemory = metric{"peak memory", " MiB", func(m measurement) float64 { return float64(m.peakMemory) / mebibyte }}
	elapsed    = metric{"time", " s", func(m measurement) float64 { return m.elapsed.Seconds() }}
	failed     = metric{"failed calls", "", func(m measurement) float64 { return float64(m.failed) }}

	idleCores = metric{"cores a server", "", func(m measurement) float64 { return m.serverCPU.Seconds() / replicas / m.elapsed.Seconds() }}
	created   = metric{"time to create", " s", func(m measurement) float64 { return m.created.Seconds() }}
	restarted = metric{"time to restart", " s", func(m measurement) float64 { return m.restarted.Seconds() }}

	// longestCall is the pause of a closed loop in which no call fails: any gap lies within some call.
	longestCall = metric{"longest call", " ms", pause.of}
	lag         = metric{"p99 from acknowledgement to reader", " ms", func(m measurement) float64 { return milliseconds(m.lag) }}
	drained     = metric{"time to drain", " s", func(m measurement) float64 { return m.drained.Seconds() }}

	moveRate  = metric{"rate of the move", " MiB/s", func(m measurement) float64 { return float64(m.movedMiB) / m.elapsed.Seconds() }}
	diskShare = metric{"that ÷ the disk's rate", "×", func(m measurement) float64 { return moveRate.of(m) / m.diskRate }}
	rateKept  = metric{"other shards' rate ÷ before", "×", func(m measurement) float64 { return rate.of(m) / m.rateBefore }}
	moveRise  = metric{"rise in memory for a move alone", " MiB", func(m measurement) float64 { return float64(m.moveRise) / mebibyte }}
	riseShare = metric{"that ÷ the shard's size", "×", func(m measurement) float64 { return moveRise.of(m) / float64(m.movedMiB) }}

	offered   = metric{"calls/s offered", "", func(m measurement) float64 { return float64(m.offered) }}
	sustained = metric{"highest rate kept up with", "", offered.of}
	logSize   = metric{"log on disk", " MiB", func(m measurement) float64 { return float64(m.logBytes) / mebibyte }}
)

// drift is a figure in the last third of a run, over the same in the first.
func drift(f metric) metric {
	return metric{f.title + ", last third ÷ first", "×", func(m measurement) float64 {
		third := len(m.series) / 3
		return f.of(combine(m.series[len(m.series)-third:])) / f.of(combine(m.series[:third]))
	}}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (m measurement) perCall(cpu time.Duration) float64 {
	return float64(cpu.Microseconds()) / float64(max(m.calls, 1))
}

func (f metric) show(m measurement) string { return rounded(f.of(m)) + f.unit }

// describe is some figures of m, for the log.
func describe(m measurement, metrics []metric) string {
	var parts []string
	for _, f := range metrics {
		parts = append(parts, f.title+" "+f.show(m))
	}
	return strings.Join(parts, "; ")
}

// rounded gives three significant digits, which is more than the noise leaves.
func rounded(v float64) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	if math.Abs(v) >= 10_000 {
		return strconv.FormatFloat(v/1000, 'f', -1, 64) + "k"
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// cell is one system on one row.
type cell struct{ row, system string }

type runs struct {
	measured []measurement
	// failure is why a run failed. The others are then no result: they would flatter the system.
	failure error
}

type results map[cell]runs

func (all results) add(r row, s system, m measurement, err error) {
	at := cell{r.id, s.name()}
	all[at] = runs{append(all[at].measured, m), cmp.Or(all[at].failure, err)}
}

func (all results) median(f metric, at cell) (value float64, known bool) {
	var values []float64
	for _, m := range all[at].measured {
		values = append(values, f.of(m))
	}
	if len(values) == 0 || all[at].failure != nil {
		return 0, false
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

func (all results) ratio(f metric, of, to cell) (value float64, known bool) {
	a, knownA := all.median(f, of)
	b, knownB := all.median(f, to)
	return a / b, knownA && knownB && b > 0
}

// show is the median as a table's cell.
func (all results) show(f metric, at cell) string {
	if all[at].failure != nil {
		return "failed"
	}
	if value, known := all.median(f, at); known {
		return rounded(value) + f.unit
	}
	return ""
}

// series is the parts of a row that runs once.
func (all results) series(at cell) []measurement {
	if runs := all[at]; len(runs.measured) > 0 && runs.failure == nil {
		return runs.measured[0].series
	}
	return nil
}
