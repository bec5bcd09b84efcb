package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// A few calls a tick are sampled, so the cost does not grow with the load. The latest
	// maxSamples stand for the shard's calls, once there are minSamples.
	samplesPerTick = 8
	maxSamples     = 128
	minSamples     = 16
	// A cut is worth making only if its lighter side draws one call in minShare.
	minShare = 5
)

// traffic is the positions of some recent calls.
type traffic struct {
	samples []base.Position
	next    int
	// taken counts the samples of the tick takenAt.
	taken, takenAt int
}

// sample notes one of the calls of a parcel that has been answered.
func (r *Replica) sample(q request, calls int) {
	t := &r.figures.traffic
	if t.takenAt != r.env.Ticks {
		t.taken, t.takenAt = 0, r.env.Ticks
	}
	if t.taken == samplesPerTick || calls == 0 {
		return
	}
	t.taken++
	packed := q.parcel.GetQueries()
	if q.writes() {
		packed = q.parcel.GetCommands()
	}
	var call wire.Call
	section := wire.ReadSection(packed)
	for range 1 + r.env.Raft.Rand.IntN(calls) {
		section.Next(&call)
	}
	if position := r.meta.Space.Position(string(call.Key)); !r.meta.Span.Contains(position) {
		return
	} else if len(t.samples) < maxSamples {
		t.samples = append(t.samples, position)
	} else {
		t.samples[t.next], t.next = position, (t.next+1)%maxSamples
	}
}

// halve returns the position that shares the calls out most evenly or, if none would share them,
// the one that draws most of them. It returns neither while there are too few samples.
func (t *traffic) halve() (cut base.Position, hot *base.Position) {
	n := len(t.samples)
	if n < minSamples {
		return "", nil
	}
	sorted := slices.Sorted(slices.Values(t.samples))
	lighter := 0
	for i := 1; i < n; i++ {
		if sorted[i] != sorted[i-1] && min(i, n-i) > lighter {
			cut, lighter = sorted[i], min(i, n-i)
		}
	}
	if lighter*minShare < n {
		return "", &sorted[n/2]
	}
	return cut, nil
}

// hot is the second result of halve. Every busy shard is asked each second, so it first looks,
// without sorting, for the neighbouring samples that a position with most of the calls must have.
func (t *traffic) hot() *base.Position {
	for i := 1; i < len(t.samples); i++ {
		if t.samples[i] == t.samples[i-1] {
			_, hot := t.halve()
			return hot
		}
	}
	return nil
}
