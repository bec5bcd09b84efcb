package route

import (
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random test")
	seeds     = flag.Uint64("seeds", 150, "how many seeds the random test runs")
)

const (
	worldNodes = 5
	worldKeys  = 26
)

// TestRandomFaults checks that, whatever is lost, delayed or reordered while shards split, move
// and change leaders, each command runs at most once and is reported truly; that every call ends
// once the faults stop; and that a seed always gives the same run.
func TestRandomFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("replay: go test ./internal/route -run TestRandomFaults -seed %d -seeds 1", seed)
				}
			}()
			if trace := runWorld(t, seed); seed%10 == 1 && runWorld(t, seed) != trace {
				t.Error("the same seed gave another run")
			}
		})
	}
}

// world is a router, model shards, and a bad network between them.
type world struct {
	*rig
	random *rand.Rand
	faulty bool
	skew   time.Duration

	shards    []*modelShard
	lastGroup base.GroupID
	// maps holds every layout that there has been, for stale answers.
	maps [][]*sharddpb.Route
	// dead nodes refuse connections, and paused ones answer nothing.
	dead, paused base.NodeID
	// open marks the nodes to which a stream has been opened.
	open [worldNodes + 1]bool

	// pending is what the network will do, in any order.
	pending []func()
	calls   []*Call
	runs    map[string]int
	trace   []byte
}

func runWorld(t *testing.T, seed uint64) uint64 {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{random: random, faulty: true, runs: map[string]int{}, lastGroup: 1}
	w.rig = newRig(t, func(o *Options) {
		o.Rand = random
		o.ParcelCalls, o.ShardParcels, o.NodeParcels = 1+random.IntN(8), 1+random.IntN(4), 1+random.IntN(8)
	})
	w.create(1)
	for range 1500 {
		w.step()
	}
	w.faulty, w.dead, w.paused = false, 0, 0
	for range worldKeys {
		w.call()
	}
	calm := w.calls[len(w.calls)-worldKeys:]
	for deadline := w.now + 5*time.Minute; len(w.finished) < len(w.calls) || len(w.pending)+len(w.parcels) > 0; w.step() {
		if w.now > deadline {
			t.Fatalf("%d calls never finished", len(w.calls)-len(w.finished))
		}
	}
	w.check(calm)
	hash := fnv.New64()
	hash.Write(w.trace)
	return hash.Sum64()
}

func (w *world) check(calm []*Call) {
	for _, c := range w.calls {
		name, err := string(c.Request.Argument), c.Outcome.Err
		runs, command := w.runs[name], c.Request.Kind == Command
		switch {
		case runs > 1,
			err == nil && (string(c.Outcome.Result) != name || command && runs != 1),
			errors.Is(err, calling.ErrNotApplied) && runs != 0,
			errors.Is(err, calling.ErrUnknownOutcome) && !command,
			errors.Is(err, calling.ErrNotApplied) && !errors.Is(err, errGaveUp),
			err != nil && slices.Contains(calm, c):
			w.t.Errorf("call %s ran %d times, and ended with %q and error %v", name, runs, c.Outcome.Result, err)
		}
	}
	for _, n := range w.nodes {
		if n.parcels != 0 || n.bytes != 0 {
			w.t.Errorf("%s is still charged %d parcels and %d bytes", n, n.parcels, n.bytes)
		}
	}
}

func (w *world) oneIn(n int) bool { return w.faulty && w.random.IntN(n) == 0 }

func (w *world) anyNode() base.NodeID { return base.NodeID(1 + w.random.IntN(worldNodes)) }

func (w *world) anyKey() string { return string(rune('a' + w.random.IntN(worldKeys))) }

func (w *world) step() {
	if len(w.pending) == 0 || w.oneIn(4) {
		w.now += time.Duration(w.random.IntN(30_000)) * time.Microsecond
	}
	w.Tick(Clock{Wall: epoch.Add(w.now + w.skew), Elapsed: w.now})
	if w.oneIn(4) {
		w.call()
	}
	if w.oneIn(40) && len(w.calls) > 0 {
		w.Abandon(w.calls[w.random.IntN(len(w.calls))], errGaveUp)
	}
	if w.oneIn(25) {
		w.disturb()
	}
	if len(w.pending) > 0 {
		i := w.random.IntN(len(w.pending))
		next := w.pending[i]
		w.pending = slices.Delete(w.pending, i, i+1)
		next()
	}
	w.flush()
	w.carry()
}

func (w *world) call() {
	c := &Call{Request: Request{Space: "s", Operation: "op", Key: w.anyKey(), Argument: fmt.Append(nil, len(w.calls))}}
	if w.random.IntN(4) == 0 {
		c.Request.Kind, c.Request.Read = Query, sharddpb.Read(w.random.IntN(len(sharddpb.Read_name)))
	}
	w.calls = append(w.calls, c)
	w.Start(c)
}

func (w *world) create(id base.SpaceID) {
	space := counters(id)
	space.Hashed = w.random.IntN(2) == 0
	w.lastGroup++
	s := &modelShard{Descriptor: base.Descriptor{Group: w.lastGroup, Space: space, Epoch: 1}, records: map[base.ClientID]*modelRecord{}}
	w.move(s)
	w.shards = []*modelShard{s}
	w.maps = append(w.maps, routesOf(w.shards))
}

func (w *world) move(s *modelShard) {
	s.Config = base.Config{Index: s.Config.Index + 1}
	for _, n := range w.random.Perm(worldNodes)[:3] {
		s.Config.Voters = append(s.Config.Voters, base.Member{Node: base.NodeID(n + 1), Replica: base.ReplicaID(n + 1)})
	}
	s.leader = s.Config.Voters[0].Node
}

func (w *world) disturb() {
	s := w.shards[w.random.IntN(len(w.shards))]
	switch w.random.IntN(8) {
	case 0:
		if at := s.Space.Position(w.anyKey()); s.Span.Contains(at) && at != s.Span.Start {
			w.lastGroup++
			w.shards = append(w.shards, s.split(at, w.lastGroup))
		}
	case 1:
		w.move(s)
	case 2:
		s.leader = s.Config.Voters[w.random.IntN(3)].Node
	case 3:
		w.dead = w.anyNode()
		w.cut(w.dead, errReset)
	case 4:
		w.paused = w.anyNode()
	case 5:
		w.cut(w.anyNode(), errReset)
	case 6:
		w.skew = time.Duration(w.random.IntN(5)-2) * modelHorizon
	case 7:
		if w.oneIn(4) {
			w.create(s.Space.ID + 1)
		}
	}
	w.maps = append(w.maps, routesOf(w.shards))
}

// cut ends a stream. Its parcels may still arrive, at any later time.
func (w *world) cut(node base.NodeID, cause error) {
	w.open[node] = false
	w.Broken(node, cause)
}

// carry puts the router's effects on the network.
func (w *world) carry() {
	hangups, sends, locates := w.hangups, w.sends, w.locates
	w.hangups, w.sends, w.locates = nil, nil, nil
	for _, send := range sends {
		w.trace = fmt.Append(w.trace, w.now, send.Node, send.Parcel.GetCommands(), send.Parcel.GetQueries())
		if send.Node == w.dead && !w.open[send.Node] {
			w.Unsent(send.Node, errReset)
			continue
		}
		w.open[send.Node] = true
		w.pending = append(w.pending, func() { w.deliver(unpack(send)) })
	}
	for _, hangup := range hangups {
		w.cut(hangup.Node, hangup.Cause)
	}
	for _, l := range locates {
		w.pending = append(w.pending, func() { w.locate(l) })
	}
}

func (w *world) deliver(a attempt) {
	if a.Node == w.paused || w.oneIn(100) {
		return
	}
	receipt := &sharddpb.Receipt{Id: a.Parcel.GetId(), Refusal: &sharddpb.Refusal{Code: refusal.WrongShard}}
	i := slices.IndexFunc(w.shards, func(s *modelShard) bool { return uint64(s.Group) == a.Parcel.GetShard() })
	switch {
	case w.oneIn(20):
		codes := []refusal.Code{refusal.Busy, refusal.Unavailable, refusal.NotLeader, refusal.Uncertain}
		receipt.Refusal = &sharddpb.Refusal{Code: codes[w.random.IntN(len(codes))], Leader: uint64(w.anyNode())}
	case i >= 0:
		receipt = w.shards[i].serve(a, epoch.Add(w.now), func(name string) { w.runs[name]++ })
	}
	if w.oneIn(15) {
		receipt = &sharddpb.Receipt{Id: receipt.GetId(), Refusal: &sharddpb.Refusal{Code: refusal.Uncertain}}
	}
	if !w.oneIn(100) {
		w.pending = append(w.pending, func() { w.Receipt(receipt) })
	}
}

func (w *world) locate(l Locate) {
	switch {
	case l.Node != 0 && l.Node == w.paused:
		return
	case l.Node != 0 && l.Node == w.dead:
		w.LocateFailed(l.ID, errReset)
		return
	}
	layout := w.maps[len(w.maps)-1]
	if w.oneIn(3) {
		layout = w.maps[w.random.IntN(len(w.maps))]
	}
	answer := &sharddpb.LocateResponse{Nodes: []*sharddpb.Node{{Id: uint64(w.anyNode())}}}
	for _, route := range layout {
		d, position := wire.DescriptorOf(route.GetShard()), base.Position(l.Request.GetPosition())
		if key := l.Request.GetKey(); key != nil {
			position = d.Space.Position(string(key))
		}
		if d.Span.Contains(position) {
			answer.Routes = append(answer.Routes, route)
		}
	}
	w.Located(l.ID, answer)
}
