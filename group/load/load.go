// Package load measures the calls that one shard serves: how many there are, and on which keys. The
// controller uses that to balance leaders, and to split a busy shard where the halves share the work.
//
// Measuring costs the same at any load, because only a few calls in each tick are sampled.
package load

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
)

const (
	// samplesPerTick bounds the calls that are sampled in one tick.
	samplesPerTick = 8
	// The latest maxSamples stand for the shard's calls, and fewer than minSamples show nothing.
	maxSamples = 128
	minSamples = 16
	// A split is worth making only if its lighter half would get at least one call in minShare.
	minShare = 5
)

// Rates are in calls a second.
type Rates struct{ Reads, Writes float64 }

// Meter measures one shard. The zero value has seen no calls.
type Meter struct {
	// reads and writes count the calls of the current period, and rates are those of the last.
	reads, writes int
	rates         Rates
	samples       samples
}

// samples is a ring of the positions of recent calls.
type samples struct {
	positions []base.Position
	// oldest is the place in a full ring that is overwritten next.
	oldest int
	// taken counts the samples that were allowed in the given tick.
	taken, tick int
}

// Count adds calls to the current period.
func (m *Meter) Count(reads, writes int) { m.reads, m.writes = m.reads+reads, m.writes+writes }

// Active reports whether there were calls in the current period or the last.
func (m *Meter) Active() bool { return m.reads+m.writes > 0 || m.rates != Rates{} }

// EndPeriod turns the counts of a period of that length into rates. An idle shard forgets its samples.
func (m *Meter) EndPeriod(length time.Duration) {
	m.rates = Rates{float64(m.reads) / length.Seconds(), float64(m.writes) / length.Seconds()}
	m.reads, m.writes = 0, 0
	if !m.Active() {
		m.ForgetSamples()
	}
}

// Rates returns those of the last whole period.
func (m *Meter) Rates() Rates { return m.rates }

// MaySample reports whether another call may be sampled in this tick, and counts it if so.
func (m *Meter) MaySample(tick int) bool {
	s := &m.samples
	if s.tick != tick {
		s.taken, s.tick = 0, tick
	}
	s.taken++
	return s.taken <= samplesPerTick
}

// Sample notes the position of one call.
func (m *Meter) Sample(position base.Position) {
	s := &m.samples
	if len(s.positions) < maxSamples {
		s.positions = append(s.positions, position)
		return
	}
	s.positions[s.oldest], s.oldest = position, (s.oldest+1)%maxSamples
}

// ForgetSamples drops the samples, as when the shard's span has changed.
func (m *Meter) ForgetSamples() { m.samples = samples{} }

// Middle returns the position at which a split would share the calls out most evenly. It is empty if
// there are too few samples, or if no split would share them.
func (m *Meter) Middle() base.Position {
	middle, _ := m.samples.halve()
	return middle
}

// Hot returns the position that draws most of the calls, if one does.
func (m *Meter) Hot() (base.Position, bool) {
	// Every busy shard is asked each second, so this avoids a sort where it can. A position that has
	// most of the samples must have two that are neighbours.
	for i, positions := 1, m.samples.positions; i < len(positions); i++ {
		if positions[i] == positions[i-1] {
			middle, median := m.samples.halve()
			return median, middle == "" && len(positions) >= minSamples
		}
	}
	return "", false
}

// halve returns the result of Middle, and the median of the samples.
func (s *samples) halve() (middle, median base.Position) {
	n := len(s.positions)
	if n < minSamples {
		return "", ""
	}
	sorted := slices.Sorted(slices.Values(s.positions))
	lighter := 0
	for i := 1; i < n; i++ {
		if sorted[i] != sorted[i-1] && min(i, n-i) > lighter {
			middle, lighter = sorted[i], min(i, n-i)
		}
	}
	if lighter*minShare < n {
		middle = ""
	}
	return middle, sorted[n/2]
}
