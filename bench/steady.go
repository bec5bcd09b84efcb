package main

import (
	"context"
	"io/fs"
	"log"
	"path/filepath"
	"time"
)

const (
	// steadyLaps is how many spans a steady run is shown in. It has whole thirds.
	steadyLaps      = 15
	logSamplePeriod = time.Second
	// flatRate and flatSize bound a steady run's last third against its first.
	flatRate, flatSize = 0.9, 1.25
)

func steadyFigures() []metric { return []metric{rate, p50, p99, pause, peakMemory, logSize} }

// steady keeps one load going, and measures each span of it.
func (t *trial) steady(ctx context.Context) (measurement, error) {
	return t.underLoad(ctx, t.row.pace, t.opts.warmUp, func(w *window) (measurement, error) {
		var laps []measurement
		for i := range steadyLaps {
			largest := t.largestLog()
			stopWatching := every(logSamplePeriod, func() { largest = max(largest, t.largestLog()) })
			lap, err := w.lapFor(ctx, t.row.duration/steadyLaps)
			if stopWatching(); err != nil {
				return lap, err
			}
			lap.logBytes = largest
			log.Printf("%s, span %d of %d: %s", t.row.id, i+1, steadyLaps, describe(lap, steadyFigures()))
			laps = append(laps, lap)
		}
		m := combine(laps)
		m.series = laps
		return m, nil
	})
}

// largestLog is the most bytes that any of the subject's servers has in its log DB's files.
func (t *trial) largestLog() (largest int64) {
	for _, s := range t.servers.all {
		var size int64
		_ = filepath.WalkDir(filepath.Join(t.servers.dataDir(s.name), "log"), func(_ string, file fs.DirEntry, err error) error {
			if err != nil || file.IsDir() {
				return nil
			}
			if info, err := file.Info(); err == nil { // it may have been deleted since it was listed
				size += info.Size()
			}
			return nil
		})
		largest = max(largest, size)
	}
	return largest
}
