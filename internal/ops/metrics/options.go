package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const namespace = "shardd"

// Durations are counted in buckets that double from 125 µs to 16 s.
const (
	shortestBucket  = 125 * time.Microsecond
	durationBuckets = 18
)

func named(name, help string) prometheus.Opts {
	return prometheus.Opts{Namespace: namespace, Name: name, Help: help}
}

func counters(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts(named(name, help)), labels)
}

func gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts(named(name, help)), labels)
}

func durations(name, help string) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(shortestBucket.Seconds(), 2, durationBuckets)}
}

// sizes has buckets that grow fourfold from smallest.
func sizes(name, help string, smallest float64) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(smallest, 4, 9)}
}
