package raft_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of TestRandomFaults")
	seeds     = flag.Uint64("seeds", 200, "number of seeds that TestRandomFaults runs")
)

const (
	faultySteps = 15000
	// healTimeouts is how many election timeouts a group has to recover, once faults stop.
	healTimeouts = 30
	// settleRounds is far more than any exchange needs: past it, replicas are looping.
	settleRounds = 5000
)

func TestRandomFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		runSeed(t, seed)
	}
}

func runSeed(t *testing.T, seed uint64) {
	fatalf := func(format string, args ...any) {
		t.Fatalf("%s\nreplay: go test ./internal/raft -run TestRandomFaults -seed %d -seeds 1", fmt.Sprintf(format, args...), seed)
	}
	defer func() {
		if p := recover(); p != nil {
			fatalf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	s := newStorm(seed, fatalf)
	s.rage()
	s.heal()
}

// storm drives a cluster with random events.
type storm struct {
	*cluster
	rand *rand.Rand
	// Replicas on nodes with a bit in common can talk. Those on slow rarely sync.
	sides    [maxNodes + 1]int
	slow     base.NodeID
	late     []packet
	proposed int
}

const maxNodes = 7

func newStorm(seed uint64, fatalf func(string, ...any)) *storm {
	opts := testOptions(seed)
	s := &storm{rand: opts.Rand}
	budget := func() int { return []int{1, 150, 600, 1 << 20}[s.rand.IntN(4)] }
	opts.ElectionTicks = 3 + s.rand.IntN(4)
	opts.MaxAppendBytes, opts.MaxInflightBytes, opts.MaxBacklogBytes = budget(), budget(), budget()
	opts.MaxUncommittedBytes = 4 * budget()
	voters := make([]base.Member, 1+s.rand.IntN(5))
	for i := range voters {
		voters[i] = base.Member{Node: base.NodeID(i + 1), Replica: base.ReplicaID(i + 1)}
	}
	s.cluster = newCluster(opts, voters, fatalf)
	s.partition(false)
	return s
}

type event struct {
	weight int
	do     func(*replica)
}

// events varies the weights with the seed, and leaves some kinds out, so that runs differ in kind.
func (s *storm) events() []event {
	some := func(weight int) int { return weight * s.rand.IntN(3) }
	return []event{
		{900, func(*replica) { s.transmit() }},
		{100 + some(150), s.syncSome},
		{150, func(r *replica) { s.flush(r); s.apply(r, s.rand.IntN(400)) }},
		{40 + some(30), func(r *replica) { r.Tick() }},
		{40, func(r *replica) { r.fetch() }},
		{40, func(r *replica) { r.install() }},
		{20, func(*replica) { s.streamOne() }},
		{10 + some(30), func(*replica) { s.propose(s.leader(), raft.EntryCommands) }},
		{some(2), func(*replica) { s.propose(s.leader(), raft.EntryStructural) }},
		{some(15), func(r *replica) { _ = s.read(r) }},
		{2, func(*replica) { _ = s.read(s.leader()) }},
		{some(10), func(*replica) { s.reconfigure(s.leader()) }},
		{some(2), func(r *replica) { _ = s.leader().Transfer(r.id) }},
		{some(4), func(r *replica) { s.flush(r); r.truncate(r.Status().Last - base.Index(s.rand.IntN(2))) }},
		{some(10), func(r *replica) { r.Evict(s.rand.IntN(200)) }},
		{some(2), func(r *replica) { s.leader().Unreachable(r.id.Node) }},
		{some(6), s.usurp},
		{some(2), func(*replica) { s.partition(false); s.sides[s.leader().id.Node] = 0 }},
		{some(1), func(r *replica) { r.StepDown() }},
		{some(1), func(r *replica) { r.SetPassive(s.rand.IntN(4) == 0) }},
		{some(3), func(r *replica) { s.persist(r, s.rand.IntN(len(r.writes)+1)); r.crash() }},
		{4, func(*replica) { s.partition(s.rand.IntN(3) == 0) }},
		{2, func(r *replica) { s.slow = r.id.Node }},
		{some(10), func(*replica) { s.deliverLate() }},
	}
}

func (s *storm) rage() {
	var lots []func(*replica)
	for _, e := range s.events() {
		lots = append(lots, slices.Repeat([]func(*replica){e.do}, e.weight)...)
	}
	for range faultySteps {
		r := s.pick()
		if r.up() {
			lots[s.rand.IntN(len(lots))](r)
		} else if s.rand.IntN(10) == 0 {
			s.start(r)
		}
		// Effects are not taken after every event, so that several pile up in one Ready.
		for _, r := range s.replicas {
			if r.up() && s.rand.IntN(3) == 0 {
				s.flush(r)
			}
		}
	}
}

// pick favours the present members, since in time most replicas have been removed.
func (s *storm) pick() *replica {
	r := s.replicas[s.rand.IntN(len(s.replicas))]
	if l := s.leader(); l != nil && s.rand.IntN(4) > 0 {
		members := l.Config().Members()
		if i := s.rand.IntN(len(members) + 1); i < len(members) {
			return s.replica(members[i])
		}
		return l
	}
	return r
}

// leader returns some replica that believes it leads, or else any that is up.
func (s *storm) leader() *replica {
	var found *replica
	for _, i := range s.rand.Perm(len(s.replicas)) {
		if r := s.replicas[i]; r.up() && r.Status().Role == raft.Leader {
			return r
		} else if r.up() {
			found = r
		}
	}
	return found
}

func (s *storm) partition(cut bool) {
	for i := range s.sides {
		s.sides[i] = 3
		if cut {
			s.sides[i] = []int{1, 1, 2, 2, 3}[s.rand.IntN(5)]
		}
	}
}

// usurp starts an election that stickiness does not stop, however healthy the leader is.
func (s *storm) usurp(candidate *replica) {
	for _, r := range s.replicas {
		if r.up() {
			r.ForgetLeader()
		}
	}
	candidate.Campaign()
}

// transmit delivers, loses, repeats or reorders one message.
func (s *storm) transmit() {
	if len(s.network) == 0 {
		return
	}
	i := 0
	if s.rand.IntN(8) == 0 {
		i = s.rand.IntN(len(s.network))
	}
	p := s.network[i]
	s.network = slices.Delete(s.network, i, i+1)
	if s.rand.IntN(15) == 0 {
		s.late = append(s.late, p)
	}
	if s.rand.IntN(25) > 0 && s.sides[p.From.Node]&s.sides[p.To.Node] != 0 {
		s.deliver(p)
	}
}

func (s *storm) deliverLate() {
	if len(s.late) > 0 {
		s.deliver(s.late[s.rand.IntN(len(s.late))])
	}
}

func (s *storm) syncSome(r *replica) {
	if len(r.writes) > 0 && (r.id.Node != s.slow || s.rand.IntN(30) == 0) {
		s.sync(r, 1+s.rand.IntN(len(r.writes)))
	}
}

func (s *storm) streamOne() {
	if len(s.offers) > 0 {
		i := s.rand.IntN(len(s.offers))
		o := s.offers[i]
		s.offers = slices.Delete(s.offers, i, i+1)
		s.stream(o, s.rand.IntN(5) > 0)
	}
}

func (s *storm) propose(r *replica, kind raft.EntryKind) base.Index {
	s.proposed++
	index, _ := r.Propose(kind, fmt.Append(nil, s.proposed))
	return index
}

// reconfigure leaves a joint configuration, adds a learner, or makes any members the voters.
func (s *storm) reconfigure(r *replica) {
	now := r.Config()
	next := now
	node := base.NodeID(1 + s.rand.IntN(maxNodes))
	_, taken := now.On(node)
	switch {
	case r.Status().Role != raft.Leader:
		return
	case now.Joint():
		next.Outgoing = nil
	case !taken:
		next.Learners = append(slices.Clip(now.Learners), base.Member{Node: node, Replica: now.NextReplica})
		next.NextReplica++
	default:
		members := now.Members()
		s.rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		next.Voters, next.Outgoing, next.Learners = members[:1+s.rand.IntN(len(members))], now.Voters, nil
	}
	_, _ = r.ProposeConfig(next)
}

// heal stops the faults, and expects every member to apply a new write and answer a new read.
func (s *storm) heal() {
	for _, r := range s.replicas {
		if !r.up() {
			s.start(r)
		}
		r.SetPassive(false)
	}
	var written base.Index
	for range healTimeouts * s.opts.ElectionTicks {
		for _, r := range s.replicas {
			r.Tick()
		}
		s.settle()
		l := s.leader()
		if !l.Status().Established {
			continue
		}
		if written == 0 {
			written = s.propose(l, raft.EntryCommands)
		} else if s.allServe(l.Config(), written) {
			return
		}
	}
	var report []byte
	for _, r := range s.replicas {
		report = fmt.Appendf(report, "\n%s %+v %+v", name(r.id), r.Status(), r.Config())
	}
	s.fatalf("no progress after healing:%s", report)
}

func (s *storm) allServe(config base.Config, written base.Index) bool {
	for _, m := range config.Members() {
		r := s.replica(m)
		if r.state.last.Index < written || s.read(r) != nil {
			return false
		}
		if s.settle(); len(r.reads) > 0 {
			return false
		}
	}
	return true
}

func (s *storm) settle() {
	for range settleRounds {
		busy := len(s.network)+len(s.offers) > 0
		network, offers := s.network, s.offers
		s.network, s.offers = nil, nil
		for _, p := range network {
			s.deliver(p)
		}
		for _, o := range offers {
			s.stream(o, true)
		}
		for _, r := range s.replicas {
			busy = s.flush(r) || s.sync(r, len(r.writes)) || s.apply(r, math.MaxInt) || r.fetch() || r.install() || busy
		}
		if !busy {
			return
		}
	}
	s.fatalf("messages never stop, with no time passing: %+v", s.network)
}
