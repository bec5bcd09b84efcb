package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
)

const (
	openLoopRow = "open-loop"
	// openWorkers times -clients bounds the calls outstanding in an open loop. Others queue for them.
	openWorkers = 4
	// keepingUp is the share of an offered rate below which a system has fallen behind.
	keepingUp = 0.9
	// stepWarmUps is how many times shorter a step's warm-up is than the step.
	stepWarmUps = 4
)

// rates is calls a second, rising.
type rates []int

func (r *rates) String() string { return names(*r, strconv.Itoa) }

func (r *rates) Set(list string) error {
	*r = nil
	for word := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || n < 1 {
			return fmt.Errorf("%q is not a rate: give whole numbers above zero, such as 1000,20000", word)
		}
		*r = append(*r, n)
	}
	slices.Sort(*r)
	return nil
}

func openLoopFigures() []metric { return []metric{offered, rate, p50, p99, failed} }

func (m measurement) keptUp() bool {
	return m.failed == 0 && rate.of(m) >= keepingUp*float64(m.offered)
}

// openLoop offers each rate in turn, until the system falls behind.
func (t *trial) openLoop(ctx context.Context) (m measurement, err error) {
	pace := t.row.pace
	for _, pace.Rate = range t.opts.rates {
		step, err := t.underLoad(ctx, pace, t.opts.step/stepWarmUps, func(w *window) (measurement, error) { return w.lapFor(ctx, t.opts.step) })
		if err != nil {
			return m, fmt.Errorf("at %d calls/s: %w", pace.Rate, err)
		}
		step.offered = pace.Rate
		log.Printf("%s on %s: %s", t.row.id, t.system.name(), describe(step, openLoopFigures()))
		if m.series = append(m.series, step); !step.keptUp() {
			break
		}
		m.offered = pace.Rate
	}
	return m, nil
}

// curve is one system's open loop.
type curve struct {
	system string
	steps  []measurement
}

func curves(opts *options, all results) (list []curve) {
	for _, s := range opts.systems {
		if steps := all.series(cell{openLoopRow, s.name()}); len(steps) > 0 {
			list = append(list, curve{s.name(), steps})
		}
	}
	return list
}
