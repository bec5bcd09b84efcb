package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// table is a header and then lines.
type table [][]string

func usualFigures() []metric {
	return []metric{rate, p50, p99, pause, serverCPU, clientCPU, peakMemory, elapsed, failed}
}

// report is the results in Markdown.
func report(opts *options, hardware string, all results) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Measured on %s, with `%s`.\n\n", hardware, strings.Join(append([]string{"go run ."}, opts.args...), " "))
	targets(opts, all).write(&out, "Targets")
	details(opts, all).write(&out, "All figures")
	if curves := curves(opts, all); len(curves) > 0 {
		openLoopTable(curves).write(&out, "Latency against throughput")
		fmt.Fprintf(&out, "![Latency against throughput, for each system](%s)\n\n", chartFile)
	}
	steadyTable(all.series(cell{steadyRow, subject})).write(&out, "Steady writes")
	failures(opts, all).write(&out, "Runs that failed")
	fmt.Fprintf(&out, "## Method\n\n%s\n## Settings\n\n", method(opts))
	for _, s := range opts.systems {
		fmt.Fprintf(&out, "- **%s:** %s\n", s.name(), s.settings())
	}
	return out.String()
}

// targets has the subject's main figures, what each is compared with, and the verdicts.
func targets(opts *options, all results) table {
	t := table{{"Workload", "Measure", subject, "Compared with", "Ratio", "Floor", "Goal"}}
	for _, r := range opts.rows {
		at := cell{r.id, subject}
		for _, g := range r.goals {
			value, reference, known := g.judged(all, at)
			unit, compared, ratio := g.metric.unit, "", ""
			if g.against != nil {
				unit, compared = "×", reference.system
				if len(g.against) > 1 {
					compared = "the fastest peer, " + compared
				}
				if reference.row != r.id {
					compared += " in `" + reference.row + "`"
				}
				if figure := all.show(g.metric, reference); figure != "" {
					compared += ": " + figure
				}
				if known {
					ratio = rounded(value) + unit
				} else if len(g.against) > 1 {
					compared = "the fastest peer"
				}
			}
			t = append(t, []string{
				r.title, g.metric.title, all.show(g.metric, at), compared, ratio,
				g.first.verdict(value, unit, known), g.tuned.verdict(value, unit, known),
			})
		}
	}
	return t
}

func details(opts *options, all results) table {
	t := table{titles(usualFigures(), "Workload", "System", "runs")}
	for _, r := range opts.rows {
		for _, s := range opts.systems {
			at := cell{r.id, s.name()}
			if _, ran := all[at]; !ran || !r.uniform() {
				continue
			}
			line := []string{r.title, s.name(), fmt.Sprint(len(all[at].measured))}
			for _, f := range usualFigures() {
				line = append(line, all.show(f, at))
			}
			t = append(t, line)
		}
	}
	return t
}

func openLoopTable(curves []curve) table {
	t := table{titles(openLoopFigures(), "System")}
	for _, c := range curves {
		for _, step := range c.steps {
			t = append(t, figures(step, openLoopFigures(), c.system))
		}
	}
	return t
}

func steadyTable(laps []measurement) table {
	t := table{titles(steadyFigures(), "Until")}
	var until time.Duration
	for _, lap := range laps {
		until += lap.elapsed
		t = append(t, figures(lap, steadyFigures(), rounded(until.Seconds())+" s"))
	}
	return t
}

func failures(opts *options, all results) table {
	t := table{{"Workload", "System", "Cause"}}
	asCode := strings.NewReplacer("\n", "; ", "`", "'", "|", `\|`)
	for _, r := range opts.rows {
		for _, s := range opts.systems {
			if err := all[cell{r.id, s.name()}].failure; err != nil {
				t = append(t, []string{r.title, s.name(), "`" + asCode.Replace(err.Error()) + "`"})
			}
		}
	}
	return t
}

func titles(metrics []metric, line ...string) []string {
	for _, f := range metrics {
		line = append(line, f.title)
	}
	return line
}

func figures(m measurement, metrics []metric, line ...string) []string {
	for _, f := range metrics {
		line = append(line, f.show(m))
	}
	return line
}

// write leaves out a table with no lines.
func (t table) write(out *strings.Builder, heading string) {
	if len(t) == 1 {
		return
	}
	fmt.Fprintf(out, "## %s\n\n", heading)
	for _, line := range slices.Insert(t, 1, slices.Repeat([]string{"---"}, len(t[0]))) {
		fmt.Fprintf(out, "| %s |\n", strings.Join(line, " | "))
	}
	out.WriteString("\n")
}
