package sim

import (
	"encoding/binary"
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

var (
	storyTrace = flag.Bool("story.trace", false, "print the trace of each story")
	storySeed  = flag.Uint64("story.seed", 1, "the seed of the stories' delays and timeouts")
)

// story is a world in which nothing goes wrong unless a test arranges it. The oracle watches as in
// any run, and every story ends with the checks of progress, replicas and history.
type story struct {
	*world
	rules    []*rule
	requests uint64
}

// The keys of a story, in order. A split at middle puts low and high in different shards.
const (
	low    = "ka1"
	middle = "kb"
	high   = "k\x7f2"
)

// tell founds a cluster with the balancer off, and plays a story in it.
func tell(t *testing.T, nodes int, tune func(*host.Tuning), play func(s *story)) {
	t.Helper()
	tellWith(t, nodes, func(p *plan) {
		if tune != nil {
			tune(&p.tuning)
		}
	}, play)
}

// tellWith is tell for a story that changes more than the tuning.
func tellWith(t *testing.T, nodes int, change func(*plan), play func(s *story)) {
	t.Helper()
	w := newWorld(Seed(*storySeed), nil)
	if w.calm = true; *storyTrace {
		w.words = os.Stdout
	}
	w.plan = plan{
		nodes: nodes, tuning: host.DefaultTuning(), clients: 2, workers: 3, keys: 3,
		think: 30 * time.Millisecond, patience: time.Minute, latency: time.Millisecond, syncTime: time.Millisecond,
	}
	w.tuning.Balancing.Off, w.tuning.ClockSkew = true, 0 // clocks drift apart in a long story
	change(&w.plan)
	defer func() {
		cause := recover()
		if cause != nil {
			w.describe()
		}
		for _, n := range w.nodes {
			n.release()
		}
		if broken, ok := cause.(violation); ok {
			t.Fatalf("at %v: %v\nreplay: go test ./internal/sim -run '^%s$' -story.seed %d -story.trace", w.now, broken.error, t.Name(), *storySeed)
		} else if cause != nil {
			panic(cause)
		}
	}()
	s := &story{world: w}
	s.found()
	play(s)
	s.conclude()
}

// shortLogs has every replica checkpoint at each tick, and keep no log for a silent member.
func shortLogs(t *host.Tuning) { t.CheckpointTicks, t.LogBytes, t.ShownEntries = 1, 0, 0 }

func (s *story) found() {
	s.addNodes(newMachines(&s.oracle))
	s.network.tap = s.tap
	s.startNodes()
	s.addClients()
	s.until("found the cluster", func() bool {
		c := s.operator.leader()
		return c != nil && int(c.Status().GetLiveNodes()) == len(s.nodes) && c.Status().GetControllerSettled()
	})
}

func (s *story) conclude() {
	s.rules = nil
	s.endFaults()
	for _, n := range s.nodes {
		n.delays = nil
		n.start()
	}
	s.stopWorkers()
	s.operator.compareReplicas()
	s.until("leave no replica and no staged file behind", s.tidy)
	s.checkHistory()
}

func (s *story) tidy() bool {
	for _, n := range s.nodes {
		for group := range s.oracle.lastGroup {
			d, gone, _ := n.life.host.Controller().Shard(group + 1)
			if _, member := d.Config.On(n.id); s.holds(n, group+1) != (member && !gone) {
				return false
			}
		}
		if s.staging(n) {
			return false
		}
	}
	return true
}

// staging reports whether a node has files of a snapshot that is not installed.
func (s *story) staging(n *node) bool {
	files, err := n.fs.List("data/staging")
	s.must(err)
	return len(files) > 0
}

func (s *story) expect(ok bool, format string, args ...any) {
	if !ok {
		s.fail(format, args...)
	}
}

// arose fails unless the run has taken a path.
func (s *story) arose(path event.Rare) { s.expect(s.reached[path] > 0, "it never came to %q", path) }

// until stops at the very event that meets the goal.
func (s *story) until(goal string, done func() bool) {
	limit := progressTimeouts * s.electionTimeout()
	for end := s.now + limit; !done(); s.step() {
		s.expect(s.now < end && len(s.events) > 0, "no progress: %v was not enough to %s", limit, goal)
	}
}

func (s *story) pass(d time.Duration) {
	over := false
	for s.after(d, func() { over = true }); !over; {
		s.step()
	}
}

func (s *story) passTimeouts(n int) { s.pass(time.Duration(n) * s.electionTimeout()) }

func (s *story) three() (n1, n2, n3 *node) { return s.nodes[0], s.nodes[1], s.nodes[2] }

func (s *story) status(n *node, group base.GroupID) *sharddpb.ReplicaStatus {
	if n.life == nil {
		return nil
	}
	status, _ := n.life.host.Replica(group)
	return status
}

// leader returns the node that leads a group in the highest term, or nil.
func (s *story) leader(group base.GroupID) (leader *node) {
	for _, n := range s.nodes {
		if status := s.status(n, group); status.GetRole() == "leader" && (leader == nil || status.GetTerm() > s.status(leader, group).GetTerm()) {
			leader = n
		}
	}
	return leader
}

// onDisk is what a node has made durable of a group.
func (s *story) onDisk(n *node, group base.GroupID) *stored { return s.oracle.stored(n.id, group) }

func (s *story) holds(n *node, group base.GroupID) bool { return s.onDisk(n, group).state.Group != 0 }

func (s *story) member(n *node, group base.GroupID) base.Member {
	m, _ := s.onDisk(s.leader(group), group).state.Config.On(n.id)
	return m
}

func (s *story) restart(nodes ...*node) {
	for _, n := range nodes {
		n.kill()
	}
	for _, n := range nodes {
		n.start()
	}
}

// rule takes the messages or notes that it matches off the network, and keeps them.
type rule struct {
	matches func(packet) bool
	// passes lets them through as well.
	passes bool
	caught []packet
}

// packet is one Raft message or one note, with its ends.
type packet struct {
	from, to *node
	wire.Envelope
	note  *pb.Note
	frame wire.Frame
}

func (p packet) between(a, b *node) bool { return p.from == a && p.to == b || p.from == b && p.to == a }
func (p packet) touches(n *node) bool    { return p.from == n || p.to == n }

func (s *story) hold(matches func(packet) bool) *rule {
	r := &rule{matches: matches}
	s.rules = append(s.rules, r)
	return r
}

func (s *story) watch(matches func(packet) bool) *rule {
	r := s.hold(matches)
	r.passes = true
	return r
}

// lift ends rules. What they caught is lost, unless it is replayed.
func (s *story) lift(rules ...*rule) {
	s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool { return slices.Contains(rules, r) })
}

func (s *story) replay(r *rule) {
	s.expect(len(r.caught) > 0, "there is nothing to deliver late")
	for _, p := range r.caught {
		p.to.do(p.to.life, func() { p.to.life.host.Receive(p.from.id, p.frame) })
	}
}

func (s *story) tap(from, to base.NodeID, frame *wire.Frame) {
	takes := func(p packet) (taken bool) {
		p.from, p.to = s.byID(from), s.byID(to)
		for _, r := range s.rules {
			if r.matches(p) {
				r.caught, taken = append(r.caught, p), taken || !r.passes
			}
		}
		return taken
	}
	all := *frame
	*frame = wire.Frame{}
	for i, m := range all.Messages {
		if !takes(packet{Envelope: m, frame: wire.Frame{Messages: all.Messages[i : i+1]}}) {
			frame.Messages = append(frame.Messages, m)
		}
	}
	for i, note := range all.Notes {
		if !takes(packet{note: note, frame: wire.Frame{Notes: all.Notes[i : i+1]}}) {
			frame.Notes = append(frame.Notes, note)
		}
	}
}

// shun keeps a node out of one group's traffic. Its other groups and its heartbeats go on.
func (s *story) shun(n *node, group base.GroupID) *rule {
	return s.hold(func(p packet) bool { return p.Group == group && p.touches(n) })
}

// cutOff parts a node from the given ones, or else from all other nodes.
func (s *story) cutOff(n *node, from ...*node) (mend func()) {
	parted := func(a, b int) bool {
		return a == n.place && b < len(s.nodes) && (len(from) == 0 || slices.Contains(from, s.nodes[b]))
	}
	return s.sever(func(a, b int) bool { return parted(a, b) || parted(b, a) })
}

// request puts a request to the controller until it is taken, and returns its operation's ID.
func (s *story) request(put func(c *shardctl.Controller, id []byte, reply shardctl.Reply)) uint64 {
	s.requests++
	for tries := 1; ; tries++ {
		s.until("find the controller", func() bool { return s.operator.leader() != nil })
		n, replied := s.operator.serving()[0], false
		var op *sharddpb.Operation
		var why *refusal.Error
		l := n.life
		n.do(l, func() {
			put(l.host.Controller(), binary.AppendUvarint([]byte("story"), s.requests), func(o *sharddpb.Operation, refused *refusal.Error) {
				op, why, replied = o, refused, true
			})
		})
		s.until("hear from the controller", func() bool { return replied || n.life != l })
		if replied && why == nil {
			return op.GetId()
		}
		s.expect(tries < 50, "the controller refuses: %v", why)
		s.pass(s.tuning.Tick)
	}
}

// outcome waits for an operation to end.
func (s *story) outcome(id uint64) (ended *sharddpb.Operation) {
	s.within("end operation "+strconv.FormatUint(id, 10), func() bool {
		if c := s.operator.leader(); c != nil {
			for _, op := range operations(c) {
				if op.GetId() == id && op.GetState() != sharddpb.Operation_STATE_RUNNING {
					ended = op
				}
			}
		}
		return ended != nil
	})
	return ended
}

func (s *story) succeeds(id uint64) *sharddpb.Operation {
	op := s.outcome(id)
	s.expect(op.GetState() == sharddpb.Operation_STATE_DONE, "could not %s: %s", op.GetPlan(), op.GetError())
	return op
}

// shards lists the space's shards in the order of their keys.
func (s *story) shards() (groups []base.GroupID) {
	s.until("find the controller", func() bool { return s.operator.leader() != nil })
	list, _ := s.operator.leader().ListShards(&sharddpb.ListShardsRequest{Space: spaceName})
	for _, shard := range list.GetShards() {
		groups = append(groups, base.GroupID(shard.GetId()))
	}
	return groups
}

func (s *story) createSpace(replicas int, splitAt ...string) []base.GroupID {
	request := &sharddpb.CreateSpaceRequest{Name: spaceName, Machine: machineName, Replicas: uint32(replicas)}
	for _, key := range splitAt {
		request.SplitAt = append(request.SplitAt, []byte(key))
	}
	s.succeeds(s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		request.RequestId = id
		c.CreateSpace(request, reply)
	}))
	return s.shards()
}

// space makes the space on n1, n2 and n3, with n1 leading every shard.
func (s *story) space(splitAt ...string) []base.GroupID {
	groups := s.createSpace(3, splitAt...)
	for _, group := range groups {
		if len(s.nodes) > 3 {
			s.succeeds(s.move(group, s.nodes[:3]...))
		}
		s.lead(group, s.nodes[0])
	}
	return groups
}

func (s *story) twoShards() (left, right base.GroupID) {
	groups := s.space(middle)
	return groups[0], groups[1]
}

func (s *story) lead(group base.GroupID, n *node) {
	if s.leader(group) != n {
		s.succeeds(s.transfer(group, n))
	}
}

func (s *story) transfer(group base.GroupID, to *node) uint64 {
	return s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Transfer(&sharddpb.TransferRequest{RequestId: id, Shard: uint64(group), To: to.name}, reply)
	})
}

func (s *story) split(group base.GroupID, at string) uint64 {
	return s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Split(&sharddpb.SplitRequest{RequestId: id, Shard: uint64(group), At: []byte(at)}, reply)
	})
}

func (s *story) merge(left base.GroupID) uint64 {
	return s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Merge(&sharddpb.MergeRequest{RequestId: id, Shard: uint64(left)}, reply)
	})
}

func (s *story) move(group base.GroupID, to ...*node) uint64 {
	var names []string
	for _, n := range to {
		names = append(names, n.name)
	}
	return s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Move(&sharddpb.MoveRequest{RequestId: id, Shard: uint64(group), Replicas: names, Confirm: true}, reply)
	})
}

// pending is a client's command, and then its outcome.
type pending struct {
	id      callID
	outcome *route.Outcome
}

func (s *story) startAdd(c *client, key string) *pending { return s.start(c, opAdd, key) }

func (s *story) startReset(key string) *pending { return s.start(s.clients[0], opReset, key) }

func (s *story) start(c *client, op, key string) *pending {
	p := &pending{id: c.begin(op, key)}
	request := route.Request{Kind: route.Command, Space: spaceName, Machine: machineName, Operation: op, Key: key,
		Argument: strconv.AppendInt(nil, int64(p.id), 10)}
	c.call(request, s.patience, func(outcome route.Outcome) {
		c.finish(p.id, outcome.Result, outcome.Err)
		p.outcome = &outcome
	})
	return p
}

func (s *story) ran(id callID) bool {
	_, ran := s.oracle.executions[id]
	return ran
}

func (s *story) await(p *pending) error {
	s.until("end a command", func() bool { return p.outcome != nil })
	return p.outcome.Err
}

func (s *story) result(p *pending) int {
	s.must(s.await(p))
	return s.history.calls[p.id].result
}

// add increments a key through the first client, and returns its count.
func (s *story) add(key string) int { return s.result(s.startAdd(s.clients[0], key)) }

// slip is a parcel that a test has put straight into a node's hands, and then its receipt.
type slip struct{ receipt *sharddpb.Receipt }

func (s *story) submit(n *node, group base.GroupID, p *sharddpb.Parcel) *slip {
	p.Shard, p.Machine = uint64(group), machineName
	answer := &slip{}
	vetted, why := n.life.host.Vet(p)
	if why != nil {
		answer.receipt = &sharddpb.Receipt{Refusal: why.Refusal}
		return answer
	}
	n.do(n.life, func() { n.life.host.Submit(vetted, func(receipt *sharddpb.Receipt) { answer.receipt = receipt }) })
	return answer
}

func (s *story) submitRead(n *node, group base.GroupID, key string) *slip {
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, opCount, key, []byte("{}"))
	return s.submit(n, group, &sharddpb.Parcel{Queries: section, Read: sharddpb.Read_READ_LINEARIZABLE})
}

// packed is a command that can be submitted again and again, as a retry is.
type packed struct {
	id      callID
	section []byte
}

// pack numbers the commands of one client, which still waits for all from lowWater on. They enter
// the history with an unknown outcome.
func (s *story) pack(op, key string, seq, lowWater base.Seq) packed {
	id := s.clients[0].begin(op, key)
	section := wire.BeginSection(nil, base.ClientID{1}, lowWater)
	return packed{id, wire.AppendCall(section, seq, epoch.Add(s.now), op, key, strconv.AppendInt(nil, int64(id), 10))}
}

func (s *story) submitCommand(n *node, group base.GroupID, command packed) *slip {
	return s.submit(n, group, &sharddpb.Parcel{Commands: command.section})
}

func (s *story) receipt(answer *slip) *sharddpb.Receipt {
	s.until("get a receipt", func() bool { return answer.receipt != nil })
	return answer.receipt
}

// resultOf returns the result of a parcel's one call.
func (s *story) resultOf(answer *slip) wire.Result {
	receipt := s.receipt(answer)
	s.expect(receipt.GetRefusal() == nil, "the parcel was refused: %v", receipt.GetRefusal())
	result, _, err := wire.NextResult(receipt.GetResults())
	s.must(err)
	return result
}
