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
`

// report is the results in Markdown.
func report(opts *options, hardware string, all results) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Measured on %s.\n\n", hardware)
	writeTable(&out, summary(opts, all))
	writeTable(&out, details(opts, all))
	fmt.Fprintf(&out, method+"\n", opts.runs, defaultShards, opts.keys, valueBytes, opts.workers, opts.duration, opts.warmUp)
	for _, s := range opts.systems {
		fmt.Fprintf(&out, "- %s: %s\n", s.name(), s.settings())
	}
	return out.String()
}

// summary has each row's headline, the subject's ratio to each peer, and the target.
func summary(opts *options, all results) [][]string {
	peers := slices.DeleteFunc(slices.Clone(opts.systems), func(s system) bool { return s.name() == subject })
	header := []string{"Workload", "Measure", subject}
	for _, peer := range peers {
		header = append(header, peer.name(), subject+" ÷ "+peer.name())
	}
	table := [][]string{append(header, "Target", "Met")}
	for _, r := range opts.rows {
		line := []string{r.title, r.headline.title, all.show(r.headline, cell{r.id, subject})}
		for _, peer := range peers {
			var times string
			if ratio, known := all.ratio(r.headline, cell{r.id, subject}, cell{r.id, peer.name()}); known {
				times = rounded(ratio) + "×"
			}
			line = append(line, all.show(r.headline, cell{r.id, peer.name()}), times)
		}
		table = append(table, append(line, r.target.text, verdict(all, r)))
	}
	return table
}

func verdict(all results, r row) string {
	if r.target.met == nil {
		return ""
	}
	switch met, known := r.target.met(all, r); {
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
			if _, ran := all[at]; !ran {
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
