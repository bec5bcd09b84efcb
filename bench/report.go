package main

import (
	"fmt"
	"slices"
	"strings"
)

const method = `Each figure is the median of %d, each run on a new cluster: three server processes and one client
process on loopback, three replicas, and every write synced on a majority. Unless the row says
otherwise there are %d hashed shards, %d keys of 16 bytes, random values of %d bytes and %d calls
outstanding. Rates are measured for %v after %v of warm-up. A sample is read back after every run.

The longest pause is the longest that a successful call took, or that no call succeeded for. Peak
memory is the most that any one server had resident. Time is how long the other figures were taken
over: for a split or a move, how long it took.

Idle shards hold a few keys, and are watched once they have been left alone for %v. Then all servers
are killed, and the time to restart runs from starting them until every shard has a leader.

A large shard is moved while the load runs on the hashed shards, and takes a write itself every
10 ms. The disk's rate is that of one file of the shard's size, synced after each MiB, just before.
Memory is watched from the start of the move for at least as long as a rate is.
`

// report is the results in Markdown.
func report(opts *options, hardware string, all results) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Measured on %s.\n\n", hardware)
	writeTable(&out, summary(opts, all))
	writeTable(&out, details(opts, all))
	fmt.Fprintf(&out, method+"\n", opts.runs, defaultShards, opts.keys, valueBytes, opts.workers, opts.duration, opts.warmUp, idleWarmUps*opts.warmUp)
	for _, s := range opts.systems {
		fmt.Fprintf(&out, "- %s: %s\n", s.name(), s.settings())
	}
	return out.String()
}

// summary has each row's main figures, the subject's ratio to each peer, and the targets.
func summary(opts *options, all results) [][]string {
	peers := slices.DeleteFunc(slices.Clone(opts.systems), func(s system) bool { return s.name() == subject })
	header := []string{"Workload", "Measure", subject}
	for _, peer := range peers {
		header = append(header, peer.name(), subject+" ÷ "+peer.name())
	}
	table := [][]string{append(header, "First version", "Met", "Tuned", "Met")}
	for _, r := range opts.rows {
		at := cell{r.id, subject}
		for _, g := range r.goals {
			line := []string{r.title, g.metric.title, all.show(g.metric, at)}
			for _, peer := range peers {
				var times string
				if ratio, known := all.ratio(g.metric, at, cell{r.id, peer.name()}); known {
					times = rounded(ratio) + "×"
				}
				line = append(line, all.show(g.metric, cell{r.id, peer.name()}), times)
			}
			for _, t := range []target{g.first, g.tuned} {
				line = append(line, t.text, t.verdict(all, g.metric, at))
			}
			table = append(table, line)
		}
	}
	return table
}

func (t target) verdict(all results, f metric, at cell) string {
	if t.met == nil {
		return ""
	}
	switch met, known := t.met(all, f, at); {
	case !known:
		return ""
	case met:
		return "yes"
	default:
		return "**no**"
	}
}

func details(opts *options, all results) [][]string {
	metrics := []metric{rate, p50, p99, pause, serverCPU, clientCPU, peakMemory, elapsed, failed}
	table := [][]string{{"Workload", "System"}}
	for _, f := range metrics {
		table[0] = append(table[0], f.title)
	}
	for _, r := range opts.rows {
		for _, s := range opts.systems {
			at := cell{r.id, s.name()}
			if _, ran := all[at]; !ran || r.idleShards > 0 {
				continue
			}
			line := []string{r.title, s.name()}
			for _, f := range metrics {
				line = append(line, all.show(f, at))
			}
			table = append(table, line)
		}
	}
	return table
}

func writeTable(out *strings.Builder, table [][]string) {
	for _, line := range slices.Insert(table, 1, slices.Repeat([]string{"---"}, len(table[0]))) {
		fmt.Fprintf(out, "| %s |\n", strings.Join(line, " | "))
	}
	out.WriteString("\n")
}
