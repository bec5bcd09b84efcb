package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	panelWidth, panelHeight = 380.0, 320.0
	marginLeft, marginRight = 75.0, 25.0
	marginTop, marginBottom = 65.0, 95.0
	panelPitch              = marginLeft + panelWidth + marginRight
	chartWidth, chartHeight = 2 * panelPitch, marginTop + panelHeight + marginBottom
	legendPitch             = 100.0
)

// pen draws one system. The colours stay apart for readers who confuse red and green.
type pen struct{ colour, dashes string }

func penOf(system string) pen {
	const solid, dashed = "none", "6 4"
	return map[string]pen{
		subject: {"#d55e00", solid}, baseline: {"#0072b2", solid}, bareStream: {"#777777", "2 3"},
		jetStream: {"#009e73", solid}, manyStreams: {"#009e73", dashed},
		hashicorp: {"#cc79a7", solid}, manyHashicorp: {"#cc79a7", dashed},
	}[system]
}

// axis is logarithmic, between two powers of ten.
type axis struct{ low, high float64 }

// axisOver spans the steps' figures, with a little room so that a point lies inside the frame.
func axisOver(steps []measurement, metrics ...metric) axis {
	const room = 0.1
	a := axis{math.Inf(1), math.Inf(-1)}
	for _, step := range steps {
		for _, f := range metrics {
			a = axis{min(a.low, exponent(f.of(step))-room), max(a.high, exponent(f.of(step))+room)}
		}
	}
	return a
}

// exponent has a floor, so that a step in which nothing was served can be drawn.
func exponent(v float64) float64 { return math.Log10(max(v, 0.01)) }

// share is how far along the axis v lies.
func (a axis) share(v float64) float64 { return (exponent(v) - a.low) / (a.high - a.low) }

// ticks is the round numbers on the axis: powers of ten, and three times those if there is room.
func (a axis) ticks() (values []float64) {
	for power := math.Floor(a.low); power <= a.high; power++ {
		for _, factor := range []float64{1, 3} {
			v := factor * math.Pow(10, power)
			if at := a.share(v); at >= 0 && at <= 1 && (factor == 1 || a.high-a.low < 5) {
				values = append(values, v)
			}
		}
	}
	return values
}

type canvas struct{ strings.Builder }

// chart draws p50 and p99 against the rate served, as SVG.
func chart(curves []curve) string {
	var steps []measurement
	for _, one := range curves {
		steps = append(steps, one.steps...)
	}
	c := new(canvas)
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" font-family="sans-serif" font-size="13">
<title>Latency against throughput</title>
<rect width="%[1]g" height="%[2]g" fill="white"/>
`, chartWidth, chartHeight)
	c.text(chartWidth/2, 24, "middle", "Writes offered at fixed rates. Latency counts queueing. Lower and further right is better.")
	for i, f := range []metric{p50, p99} {
		c.panel(marginLeft+float64(i)*panelPitch, f, axisOver(steps, rate), axisOver(steps, p50, p99), curves)
	}
	x, y := marginLeft, chartHeight-25
	for _, one := range curves {
		c.line(penOf(one.system), 2, x, y, x+28, y)
		c.text(x+34, y+4, "start", one.system)
		x += legendPitch
	}
	c.dot("#222222", false, x+20, y)
	c.text(x+34, y+4, "start", "fell behind")
	return c.String() + "</svg>\n"
}

func (c *canvas) panel(left float64, latency metric, across, up axis, curves []curve) {
	right, bottom, grid := left+panelWidth, marginTop+panelHeight, pen{"#e3e3e3", "none"}
	xOf := func(v float64) float64 { return left + panelWidth*across.share(v) }
	yOf := func(v float64) float64 { return bottom - panelHeight*up.share(v) }
	for _, v := range across.ticks() {
		c.line(grid, 1, xOf(v), marginTop, xOf(v), bottom)
		c.text(xOf(v), bottom+18, "middle", rounded(v))
	}
	for _, v := range up.ticks() {
		c.line(grid, 1, left, yOf(v), right, yOf(v))
		c.text(left-6, yOf(v)+4, "end", rounded(v)+latency.unit)
	}
	c.line(pen{"#222222", "none"}, 1, left, marginTop, left, bottom, right, bottom)
	c.text(left+panelWidth/2, marginTop-10, "middle", latency.title+" latency")
	c.text(left+panelWidth/2, bottom+40, "middle", "writes served a second")
	for _, one := range slices.Backward(curves) { // the subject last, so on top
		var points []float64
		for _, step := range one.steps {
			points = append(points, xOf(rate.of(step)), yOf(latency.of(step)))
		}
		c.line(penOf(one.system), 2, points...)
		for i, step := range one.steps {
			c.dot(penOf(one.system).colour, step.keptUp(), points[2*i], points[2*i+1])
		}
	}
}

// line joins points, given as x and y in turn.
func (c *canvas) line(p pen, width int, points ...float64) {
	fmt.Fprintf(c, `<polyline points="%s" fill="none" stroke="%s" stroke-width="%d" stroke-dasharray="%s"/>`+"\n",
		strings.Trim(fmt.Sprintf("%.1f", points), "[]"), p.colour, width, p.dashes)
}

func (c *canvas) dot(colour string, filled bool, x, y float64) {
	fill := "white"
	if filled {
		fill = colour
	}
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s" stroke="%s" stroke-width="1.5"/>`+"\n", x, y, fill, colour)
}

// text takes only this program's own words, which need no escaping.
func (c *canvas) text(x, y float64, anchor, words string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="#222222">%s</text>`+"\n", x, y, anchor, words)
}
