package main

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/bench/load"
)

const commonMethod = `Each figure is the median of its runs (%d), each on a new cluster: three server processes and one client
process on loopback, three replicas, and every write synced on a majority. All systems get the same
loop: goroutines that each make one plain call of the public client at a time. Unless the row says
otherwise there are %d hashed shards, %d keys of 16 bytes, random values of %d bytes and %d calls
outstanding. Rates are measured for %v after %v of warm-up. A sample is read back after every run.

The longest pause is the longest that a successful call took, or that no call succeeded for. Peak
memory is the most that any one server had resident. Time is how long the other figures were taken
over: for a split, a move or a backup, how long it took.

`

// method says how the chosen rows were measured.
func method(opts *options) string {
	notes := map[string]string{
		writesRow:  "The second comparison is with whichever peer was fastest.",
		"new-keys": "Keys come in scattered order.",
		"ten-clients": fmt.Sprintf("With ten times the clients, keys or shards, a collapse is a rate under %g of the usual one. "+
			"The bound on memory is the sum of a node's budgets for writes and its DBs' caches, %d MiB.", noCollapse, budgetMiB),
		"ten-keys":   "Every key is written once beforehand.",
		"cold-reads": "Every key is written once beforehand. The comparison is with etcd's reads over the usual number of keys.",
		"light":      "Calls fall due at even intervals, and latency runs from then.",
		"freeze":     "The process is never resumed. etcd's client is given only the other two servers.",
		"json":       "A command takes a struct, reads the key's stored struct, counts the call in it and stores it again, all as JSON.",
		"tls":        "Clients and servers show certificates on every connection.",
		"skewed":     fmt.Sprintf("All clients share all keys, by Zipf's law with an exponent of %g.", load.ZipfExponent),
		"transactions": "Each moves an amount between two random keys, which hold one integer each. shardd calls a command on one key " +
			"and then on the other. etcd uses its client's STM, serializable, with both keys prefetched. A call includes its retries. " +
			"Afterwards every key must hold the sum of its transfers, so the total holds too.",
		"contended": fmt.Sprintf("A transaction has starved if it takes over %d ms, with its retries. "+
			"Those still outstanding at the end are waited for, and count.", starvedMs),
		"messages": "A command takes an amount from a random key's integer, and sends it to another. The time runs from the first call " +
			"until a read of every key has shown that each message arrived once, so the time to drain includes that read. " +
			"The warm-up's messages are drained beforehand. Latencies are of the sending command.",
		"feed": "The load's client follows the load's prefix. The time runs from the first write until the reader has as many " +
			"changes as there were writes.",
		"feed-lag": "Every key is new. A change that arrives before its write's acknowledgement counts as no delay.",
		"backup": "Every key is written once beforehand. The load's client makes one backup of one moment, onto the servers' disk. " +
			fmt.Sprintf("The pause is that of the writes, from its start until %v after its end.", settleTime),
		"backup-idle": fmt.Sprintf("The idle shards are an empty space, which is in the backup. They are left alone for %v before the load starts.",
			idleWarmUps*opts.warmUp),
		openLoopRow: fmt.Sprintf("One run. Calls fall due at even intervals, for %v at each rate after %v of warm-up, and up to %d are outstanding. "+
			"Latency runs from when a call fell due, so it counts queueing, and up to a millisecond of the generator's own timer. "+
			"A system has fallen behind, and is offered no more, once a call fails or it serves under %g%% of the rate.",
			opts.step, opts.step/stepWarmUps, openWorkers*opts.workers, 100*keepingUp),
		idleRow: fmt.Sprintf("They hold a few keys, and are watched once they have been left alone for %v. Then all servers "+
			"are killed, and the time to restart runs from starting them until every shard has a leader.", idleWarmUps*opts.warmUp),
		"move-large": fmt.Sprintf("The load runs on the hashed shards, and the large one takes a write every %v. "+
			"The disk's rate is that of one file of the shard's size, synced after each MiB, beforehand. "+
			"A load grows memory by itself, so for memory the servers are restarted and the shard is moved again with only its own writes. "+
			"The rise is the most that any server's resident memory rose during that move. It is judged only for %d MiB or more.",
			load.ProbePeriod, judgedMoveMiB),
		steadyRow: "One run. Memory and the log are each the peak of the largest server. The log is the files of the log DB, sampled every second.",
	}
	var out strings.Builder
	fmt.Fprintf(&out, commonMethod, opts.runs, defaultShards, opts.keys, valueBytes, opts.workers, opts.duration, opts.warmUp)
	for _, r := range opts.rows {
		if note, has := notes[r.id]; has {
			fmt.Fprintf(&out, "- **%s.** %s\n", r.title, note)
		}
	}
	return out.String()
}
