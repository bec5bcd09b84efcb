package main

import (
	"cmp"
	"math"
)

// goal is one figure of a row, and what shardd should achieve on it: in its first version, and tuned.
type goal struct {
	metric metric
	// against, if set, makes the bounds ratios to the highest figure among these cells. One that
	// names no row is in the goal's own.
	against      []cell
	first, tuned bound
}

// bound is a limit on a figure. The zero bound is none.
type bound struct {
	limit float64
	upper bool
}

func atLeast(limit float64) bound { return bound{limit, false} }
func atMost(limit float64) bound  { return bound{limit, true} }

func peers(names ...string) (cells []cell) {
	for _, name := range names {
		cells = append(cells, cell{system: name})
	}
	return cells
}

// judged returns the figure that the bounds apply to, and the cell that it is a ratio to, if any.
// It is not known unless every run that it needs has succeeded.
func (g goal) judged(all results, at cell) (value float64, reference cell, known bool) {
	value, known = all.median(g.metric, at)
	highest := math.Inf(-1)
	for _, other := range g.against {
		other.row = cmp.Or(other.row, at.row)
		figure, measured := all.median(g.metric, other)
		if !measured {
			return 0, other, false
		}
		if figure > highest {
			highest, reference = figure, other
		}
	}
	if g.against != nil {
		value, known = all.ratio(g.metric, at, reference)
	}
	return value, reference, known
}

// verdict is the bound, and whether value meets it.
func (b bound) verdict(value float64, unit string, known bool) string {
	text, met := "≥ ", value >= b.limit
	if b.upper {
		text, met = "≤ ", value <= b.limit
	}
	switch text += rounded(b.limit) + unit; {
	case b == bound{}:
		return ""
	case !known:
		return text + ": not measured"
	case met:
		return text + ": met"
	default:
		return text + ": **missed**"
	}
}
