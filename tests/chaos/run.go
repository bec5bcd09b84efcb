package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	nodes    = 5
	replicas = 3
	// electionTimeout is half the usual, to fit more elections into a run.
	electionTimeout = 500 * time.Millisecond

	// roundTime is how long a round's faults go on. roundLimit bounds the whole round, so what is
	// left is the time for its slips, and for the cluster to recover.
	roundTime  = 12 * time.Second
	roundLimit = roundTime + 3*time.Minute
	// roundsPerSpace bounds the shards, the data and the ledger.
	roundsPerSpace = 5
	// loadedSpace is the name of each in turn, so clients must notice that it has been made again.
	loadedSpace = "accounts"

	// repairAfter is shorter than many faults.
	repairAfter = electionTimeout

	// journalName is the file that says when each fault and operation began.
	journalName = "journal.log"
)

// Options describe a run.
type Options struct {
	// Dir exists, and takes the daemon, the nodes' data and logs, the journal and any drawing.
	Dir string
	// Duration is how long faults go on, in all.
	Duration time.Duration
	Seed     uint64
	// Rate bounds the calls a second. Zero is no bound.
	Rate int
	// Mixed starts the cluster on the last release, and mixes that with this build for the first half of
	// the rounds. Those have no slips, which the last release does not survive.
	Mixed bool
	// Bank plays a bank, with transactions, messages and backups, in place of the deposits. It cannot be Mixed.
	Bank bool
	// Slip, if set, is the one of SlipNames to make.
	Slip string
	// Progress takes a line for each round.
	Progress io.Writer
}

// Command returns the command that makes a run with these options.
func (o Options) Command() string {
	if o.Bank {
		command := fmt.Sprintf("go run ./tests/chaos/cmd/chaos -bank -seed %d -duration %v -rate %d", o.Seed, o.Duration, o.Rate)
		if o.Slip != "" {
			command += " -slip " + o.Slip
		}
		return command
	}
	command := fmt.Sprintf("make chaos SEED=%d DURATION=%v RATE=%d", o.Seed, o.Duration, o.Rate)
	if o.Mixed {
		command += " MIXED=1"
	}
	if o.Slip != "" {
		command += " SLIP=" + o.Slip
	}
	return command
}

// Tally is what a run did.
type Tally struct {
	Rounds int
	// Deposits and Reads were acknowledged. NotApplied and Unknown are the other deposits.
	Deposits, Reads, NotApplied, Unknown int64
	// Faults were injected and Operations succeeded, as did the balancer's, which are Automatic. All
	// are by name.
	Faults, Operations, Automatic map[string]int
	// Wakings are the calls that the idle space answered, and Verified the shards that were compared.
	Wakings, Verified int
	// Business is what a bank did, by name.
	Business map[string]int
}

func (t Tally) String() string {
	sum := func(counts map[string]int) (total int) {
		for _, count := range counts {
			total += count
		}
		return total
	}
	if len(t.Business) > 0 {
		return fmt.Sprintf("%d transfers, %d messages, %d audits, %d backups restored, %d faults, %d operations, %d automatic, %d shards verified",
			t.Business["transfers"], t.Business["messages"], t.Business["audits"], t.Business["backups restored"],
			sum(t.Faults), sum(t.Operations), sum(t.Automatic), t.Verified)
	}
	return fmt.Sprintf("%d deposits (and %d not applied, %d unknown), %d reads, %d wakings, %d faults, %d operations, %d automatic, %d shards verified",
		t.Deposits, t.NotApplied, t.Unknown, t.Reads, t.Wakings, sum(t.Faults), sum(t.Operations), sum(t.Automatic), t.Verified)
}

type run struct {
	Options
	cluster   *proctest.Cluster
	clients   []*client.Client
	limiter   *rate.Limiter
	random    *rand.Rand
	journal   *log.Logger
	builds    *builds
	nemesis   *nemesis
	bungler   *bungler
	canaries  canaries
	operator  *operator
	sleepers  *sleepers
	inspector *proctest.Inspector

	ledger ledger
	tally  Tally
	// counted is the latest operation that the tally covers.
	counted uint64
}

// Run builds the daemon, and plays rounds on a new cluster until one fails or the time is up.
func Run(ctx context.Context, options Options) (_ Tally, err error) {
	journal, err := os.Create(filepath.Join(options.Dir, journalName))
	if err != nil {
		return Tally{}, err
	}
	defer journal.Close()
	daemons, err := compile(ctx, options.Dir, options.Mixed)
	if err != nil {
		return Tally{}, err
	}
	cluster, err := startCluster(ctx, options.Dir, cmp.Or(daemons.previous, daemons.current))
	if err != nil {
		return Tally{}, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	ctx, cancel := cluster.Watch(ctx)
	defer cancel()

	r := newRun(options, cluster, &daemons, log.New(journal, "", log.Ltime|log.Lmicroseconds))
	for _, ahead := range clientClocks() {
		c, err := cluster.Dial(inject.WithClockOffset(ctx, ahead))
		if err != nil {
			return Tally{}, err
		}
		defer c.Close()
		r.clients = append(r.clients, c)
	}
	play := r.playBankRound
	if !options.Bank {
		play = r.playRound
		if err := r.createBystanders(ctx); err != nil {
			return Tally{}, err
		}
	}
	for left := options.Duration; left > 0; left -= roundTime {
		if err := play(ctx, min(left, roundTime)); err != nil {
			return r.tally, fmt.Errorf("round %d: %w", r.tally.Rounds+1, err)
		}
		r.tally.Rounds++
		_, _ = fmt.Fprintf(options.Progress, "round %d passed; so far %v\n", r.tally.Rounds, r.tally)
	}
	return r.tally, nil
}

// createBystanders makes the spaces that stand beside the deposits for the whole run.
func (r *run) createBystanders(ctx context.Context) (err error) {
	if err := r.sleepers.create(ctx, r.cluster); err != nil {
		return err
	}
	r.canaries, err = newCanaries(ctx, r.clients[fastClient])
	return err
}

func startCluster(ctx context.Context, dir, binary string) (*proctest.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	return proctest.Start(ctx, proctest.Options{Binary: binary, Dir: dir, Nodes: nodes, ElectionTimeout: electionTimeout})
}

func newRun(options Options, cluster *proctest.Cluster, daemons *builds, journal *log.Logger) *run {
	r := &run{
		Options: options, cluster: cluster, builds: daemons, journal: journal,
		limiter: rate.NewLimiter(rate.Inf, callers),
		random:  rand.New(rand.NewPCG(options.Seed, 0)),
		tally:   Tally{Faults: map[string]int{}, Operations: map[string]int{}, Automatic: map[string]int{}, Business: map[string]int{}},
	}
	if options.Rate > 0 {
		r.limiter.SetLimit(rate.Limit(options.Rate))
	}
	r.nemesis = &nemesis{cluster: cluster, builds: daemons, random: r.fork(), journal: journal, dealt: r.tally.Faults}
	r.operator = &operator{
		cluster: cluster, admin: cluster.Client.Admin(), random: r.fork(), journal: journal,
		done: r.tally.Operations, largest: map[string]uint64{},
	}
	r.sleepers = &sleepers{space: cluster.Client.Space(idleSpace), random: r.fork()}
	r.bungler = &bungler{
		cluster: cluster, dir: options.Dir, random: r.fork(), journal: journal, only: options.Slip, dealt: r.tally.Faults,
	}
	r.inspector = cluster.NewInspector()
	return r
}

// fork returns a random source for another goroutine.
func (r *run) fork() *rand.Rand { return rand.New(rand.NewPCG(r.random.Uint64(), r.random.Uint64())) }

// replaceSpace drops the space, if there is one, and makes the next. Every other one is hashed.
func (r *run) replaceSpace(ctx context.Context) error {
	admin, finish := r.cluster.Client.Admin(), r.cluster.Finish(ctx)
	if r.tally.Rounds > 0 {
		if err := finish(admin.DropSpace(ctx, &sharddpb.DropSpaceRequest{Name: loadedSpace})); err != nil {
			return fmt.Errorf("cannot drop space %q: %w", loadedSpace, err)
		}
	}
	number := r.tally.Rounds / roundsPerSpace
	r.ledger = ledger{}
	request := &sharddpb.CreateSpaceRequest{Name: loadedSpace, Machine: "bank", Replicas: replicas}
	if (r.Seed+uint64(number))%2 == 0 {
		request.Hash = 2
	}
	if err := finish(admin.CreateSpace(ctx, request)); err != nil {
		return fmt.Errorf("cannot create space %q: %w", loadedSpace, err)
	}
	return nil
}
