package main

import (
	"cmp"
	"fmt"
	"time"
)

// goal is one figure of a row, and what shardd should achieve on it: in its first version, and tuned.
type goal struct {
	metric       metric
	first, tuned target
}

// target is a bound on the subject's figure. met reports false for known if a run that it needs is absent.
type target struct {
	text string
	met  func(all results, f metric, at cell) (met, known bool)
}

func atLeast(limit float64, text string) target {
	return target{"at least " + text, func(all results, f metric, at cell) (bool, bool) {
		value, known := all.median(f, at)
		return value >= limit, known
	}}
}

func atMost(limit float64, text string) target {
	return target{"at most " + text, func(all results, f metric, at cell) (bool, bool) {
		value, known := all.median(f, at)
		return value <= limit, known
	}}
}

func pauseWithin(limit time.Duration) target { return atMost(milliseconds(limit), limit.String()) }

func atLeastTimes(times float64, peer string) target {
	return target{fmt.Sprintf("at least %g× %s", times, peer), func(all results, f metric, at cell) (bool, bool) {
		ratio, known := all.ratio(f, at, cell{at.row, peer})
		return ratio >= times, known
	}}
}

func atMostTimes(times float64, peer string) target {
	return atMostTimesCell(times, cell{system: peer}, peer)
}

// atMostTimesCell compares with another cell, which is in the same row unless it names one.
func atMostTimesCell(times float64, other cell, name string) target {
	return target{fmt.Sprintf("at most %g× %s", times, name), func(all results, f metric, at cell) (bool, bool) {
		ratio, known := all.ratio(f, at, cell{cmp.Or(other.row, at.row), other.system})
		return ratio <= times, known
	}}
}

func both(a, b target) target {
	return target{a.text + " and " + b.text, func(all results, f metric, at cell) (bool, bool) {
		metA, knownA := a.met(all, f, at)
		metB, knownB := b.met(all, f, at)
		return metA && metB, knownA && knownB
	}}
}
