package shardctl

import (
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/btree"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

const (
	electionTicks = 10
	// patience bounds, in ticks, every wait of a test.
	patience = 60 * electionTicks
)

// cluster runs real Controllers and the real machine. Raft is replaced by scripted groups, and
// the controller's replicas by one store. It moves one event at a time.
type cluster struct {
	t      testing.TB
	rand   *rand.Rand
	nodes  []*fakeNode
	groups map[base.GroupID]*fakeGroup
	store  *memoryStore
	// applied counts the writes to the store, as a log index would.
	applied base.Index
	ticks   int
	events  []func()
	// unreliable makes notes get lost, repeated and overtaken.
	unreliable bool
	// intercept sees each note as it is sent, and returns false to lose it.
	intercept func(from, to base.NodeID, note *pb.Note) bool
	// earliestBirth stands for the shard's horizon.
	earliestBirth base.Time
	creates       map[base.GroupID]*pb.Create
	cuts          map[uint64]string
}

// fakeNode is the Host of one Controller.
type fakeNode struct {
	*Controller
	cluster       *cluster
	id            base.NodeID
	self          *sharddpb.Node
	boot, serial  uint64
	dead, leaving bool
	gone          map[base.GroupID]bool
	diskFull      bool
	log           strings.Builder
}

// newCluster starts nodes n1, n2 and so on in the given zones, and waits for the controller's voters.
func newCluster(t testing.TB, zones ...string) *cluster {
	c := &cluster{
		t: t, rand: rand.New(rand.NewPCG(1, 1)), store: newMemoryStore(), applied: base.InitialIndex,
		groups: map[base.GroupID]*fakeGroup{}, creates: map[base.GroupID]*pb.Create{}, cuts: map[uint64]string{},
	}
	for i, zone := range zones {
		c.add(fmt.Sprintf("n%d", i+1), zone, "kv")
	}
	c.groups[base.ControllerGroup] = &fakeGroup{Descriptor: Founding(1), leader: 1, term: 1}
	c.settle()
	return c
}

func unzoned(n int) []string { return make([]string, n) }

func (c *cluster) add(name, zone string, machines ...string) *fakeNode {
	n := &fakeNode{cluster: c, id: base.NodeID(len(c.nodes) + 1)}
	n.self = &sharddpb.Node{Id: uint64(n.id), Name: name, Address: fmt.Sprintf("host%d:7401", n.id), Zone: zone, Machines: machines}
	c.nodes = append(c.nodes, n)
	n.start()
	return n
}

func (c *cluster) node(id base.NodeID) *fakeNode { return c.nodes[id-1] }

func (n *fakeNode) start() {
	n.dead, n.gone = false, map[base.GroupID]bool{}
	n.boot++
	n.Controller = New(Options{Self: n.self, Tick: 100 * time.Millisecond, ElectionTicks: electionTicks, Rand: n.cluster.rand, Logger: slog.New(slog.NewTextHandler(&n.log, &slog.HandlerOptions{Level: slog.LevelError})), Balancing: layout.Balancing{Off: true}}, n)
}

func (n *fakeNode) kill() {
	n.dead = true
	for _, g := range n.cluster.groups {
		if g.leader == n.id {
			g.leader = 0
		}
	}
}

func (n *fakeNode) Live(id base.NodeID) bool    { return id != 0 && !n.cluster.node(id).dead }
func (n *fakeNode) Leaving(id base.NodeID) bool { return n.cluster.node(id).leaving }

func (n *fakeNode) Changed(d base.Descriptor, gone bool) {
	if n.gone[d.Group] && !gone {
		n.cluster.t.Fatalf("shard %d came back on node %d", d.Group, n.id)
	}
	n.gone[d.Group] = gone
}

func (n *fakeNode) Send(to base.NodeID, note *pb.Note) {
	c, target := n.cluster, n.cluster.node(to)
	if order := note.GetOrder(); order != nil {
		c.checkOrder(order)
	}
	if c.intercept != nil && !c.intercept(n.id, to, note) {
		return
	}
	copies := 1
	if c.unreliable {
		copies = []int{0, 1, 1, 1, 1, 2}[c.rand.IntN(6)]
	}
	for range copies {
		c.events = append(c.events, func() { target.receive(n.id, note) })
	}
}

func (n *fakeNode) receive(from base.NodeID, note *pb.Note) {
	switch {
	case n.dead:
	case note.GetOrder() != nil:
		n.obey(note.GetOrder())
	default:
		n.Receive(from, note)
	}
}

// Submit runs a query at once and a command later. A command whose leader has changed by then is
// applied or not at random, as one in a deposed leader's log would be.
func (n *fakeNode) Submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt)) {
	c, own := n.cluster, n.cluster.groups[base.ControllerGroup]
	if parcel.GetQueries() != nil {
		reply(c.run(parcel.GetQueries()))
		return
	}
	term := own.term
	c.events = append(c.events, func() {
		if own.leader == n.id && own.term == term {
			reply(c.run(parcel.GetCommands()))
			return
		}
		if own.leader == 0 && own.term == term && c.rand.IntN(2) == 0 {
			c.run(parcel.GetCommands())
		}
		reply(&sharddpb.Receipt{Refusal: refusal.New(refusal.Uncertain, "leadership was lost").Refusal})
	})
}

func (c *cluster) run(packed []byte) *sharddpb.Receipt {
	var call wire.Call
	section := wire.ReadSection(packed)
	if !section.Next(&call) || len(call.Argument) > base.MaxValueBytes {
		c.t.Fatalf("a call of %d bytes is malformed or too large", len(packed))
	}
	op := (*definition.Machine)(layout.Machine).Operation(call.Operation)
	if !op.Query && call.Birth < c.earliestBirth {
		return &sharddpb.Receipt{Results: wire.AppendResult(nil, wire.BirthRefusal(c.earliestBirth))}
	}
	if !op.Query {
		c.applied++
	}
	return &sharddpb.Receipt{Results: wire.AppendResult(nil, op.Run(c.store, call.Argument))}
}

// checkOrder fails if two orders that must agree do not, whichever leaders sent them.
func (c *cluster) checkOrder(order *pb.Order) {
	if create := order.GetCreate(); create != nil {
		group := base.GroupID(order.GetShard())
		if first := c.creates[group]; first != nil && first != create && !proto.Equal(first, create) {
			c.t.Fatalf("shard %d was created as %v and as %v", group, first, create)
		}
		c.creates[group] = create
	}
	if split := order.GetSplit(); split != nil {
		cut := fmt.Sprintf("%d at %q", order.GetShard(), split.GetAt())
		if first, ok := c.cuts[split.GetRight()]; ok && first != cut {
			c.t.Fatalf("shard %d was to come from %s, and from %s", split.GetRight(), first, cut)
		}
		c.cuts[split.GetRight()] = cut
	}
}

// step delivers one event or, if there is none, lets a tick pass.
func (c *cluster) step() {
	if len(c.events) == 0 || (c.unreliable && c.rand.IntN(100) == 0) {
		c.tick()
	} else {
		if c.unreliable {
			i := c.rand.IntN(len(c.events))
			c.events[0], c.events[i] = c.events[i], c.events[0]
		}
		event := c.events[0]
		c.events = c.events[1:]
		event()
	}
	own := c.groups[base.ControllerGroup]
	for _, n := range c.nodes {
		if n.dead {
			continue
		}
		before := n.Version()
		if _, holds := own.Config.On(n.id); !holds {
			n.SetReplica(0, 0)
		} else if own.leader == n.id {
			n.SetReplica(c.applied, own.term)
		} else {
			n.SetReplica(c.applied, 0)
		}
		n.Flush(base.Time(1_000_000 + c.ticks*100_000))
		if n.Version() != before {
			n.checkWhole()
		}
	}
}

func (c *cluster) tick() {
	c.ticks++
	led := map[base.NodeID][]*fakeGroup{}
	for _, id := range slices.Sorted(maps.Keys(c.groups)) {
		g := c.groups[id]
		if g != nil {
			c.tickGroup(g)
			led[g.leader] = append(led[g.leader], g)
		}
	}
	for _, n := range c.nodes {
		if n.dead {
			continue
		}
		n.Tick()
		beat := &pb.Beat{LayoutVersion: n.Version(), ControllerTerm: uint64(n.view.LeadingTerm()), Boot: n.boot, DiskFull: n.diskFull}
		for _, to := range c.nodes {
			n.Send(to.id, &pb.Note{Body: &pb.Note_Beat{Beat: beat}})
		}
		n.report(led[n.id]...)
	}
}

// checkWhole fails if the node's copy of the layout shows a hole or an overlap.
func (n *fakeNode) checkWhole() {
	for _, in := range n.layout.UserSpaces() {
		next, open := base.Position(""), false
		for s := range in.From("") {
			if s.Span.Start != next || open {
				n.cluster.t.Fatalf("on node %d, shard %d starts at %q and the one before it ends at %q", n.id, s.Group, s.Span.Start, next)
			}
			next, open = s.Span.End, s.Span.End == ""
		}
		if !open {
			n.cluster.t.Fatalf("on node %d, space %q ends at %q", n.id, in.Name, next)
		}
	}
}

func (c *cluster) until(what string, done func() bool) {
	c.t.Helper()
	for deadline := c.ticks + patience; !done(); c.step() {
		if c.ticks > deadline {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c *cluster) pass(ticks int) {
	for deadline := c.ticks + ticks; c.ticks < deadline || (len(c.events) > 0 && !c.unreliable); {
		c.step()
	}
}

func (c *cluster) serving() *fakeNode {
	if id := c.groups[base.ControllerGroup].leader; id != 0 && c.node(id).Serving() {
		return c.node(id)
	}
	return nil
}

// leader waits for the controller to have a leader, and returns it.
func (c *cluster) leader() *fakeNode {
	c.t.Helper()
	c.until("the controller's leader", func() bool { return c.serving() != nil })
	return c.serving()
}

// settle waits until the live nodes are registered and the controller has its voters.
func (c *cluster) settle() {
	c.t.Helper()
	c.until("the controller to settle", func() bool {
		leader := c.serving()
		return leader != nil && leader.layout.VotersSettled() && !slices.ContainsFunc(c.nodes, func(n *fakeNode) bool {
			return !n.dead && !proto.Equal(leader.layout.Nodes[n.id].GetNode(), n.self)
		})
	})
	c.pass(electionTicks + 1)
}

func submit(n *fakeNode, req proto.Message, reply Reply) {
	switch req := req.(type) {
	case *sharddpb.CreateSpaceRequest:
		n.CreateSpace(req, reply)
	case *sharddpb.DropSpaceRequest:
		n.DropSpace(req, reply)
	case *sharddpb.SplitRequest:
		n.Split(req, reply)
	case *sharddpb.MoveRequest:
		n.Move(req, reply)
	case *sharddpb.TransferRequest:
		n.Transfer(req, reply)
	case *sharddpb.MergeRequest:
		n.Merge(req, reply)
	case *sharddpb.ChangeNodeRequest:
		n.ChangeNode(req, reply)
	case *sharddpb.CancelOperationRequest:
		n.CancelOperation(req, reply)
	case *sharddpb.UnpinRequest:
		n.Unpin(req, reply)
	case *sharddpb.SetSpaceRequest:
		n.SetSpace(req, reply)
	case *sharddpb.SetBalancerRequest:
		n.SetBalancer(req, reply)
	}
}

// ask makes one attempt at a request.
func (c *cluster) ask(req proto.Message) (op *sharddpb.Operation, refused *refusal.Error) {
	c.t.Helper()
	submit(c.leader(), req, func(o *sharddpb.Operation, r *refusal.Error) { op, refused = o, r })
	c.until("an answer", func() bool { return op != nil || refused != nil })
	return op, refused
}

func passing(refused *refusal.Error) bool {
	return slices.Contains([]refusal.Code{refusal.Unavailable, refusal.Uncertain, refusal.NotLeader, refusal.Busy}, refused.GetCode())
}

// begin starts an operation, retrying as a client would.
func (c *cluster) begin(req proto.Message) *sharddpb.Operation {
	c.t.Helper()
	for deadline := c.ticks + patience; ; c.pass(1) {
		op, refused := c.ask(req)
		if refused == nil {
			return op
		}
		if !passing(refused) || c.ticks > deadline {
			c.t.Fatalf("%v was refused: %v", req, refused)
		}
	}
}

// wait returns an operation once it has ended.
func (c *cluster) wait(op *sharddpb.Operation) *sharddpb.Operation {
	c.t.Helper()
	id := base.OpID(op.GetId())
	c.until(op.GetPlan(), func() bool { return c.serving() != nil && !c.serving().layout.Operations.ByID[id].Running() })
	return c.operation(op)
}

func (c *cluster) operation(op *sharddpb.Operation) *sharddpb.Operation {
	c.t.Helper()
	list, refused := c.leader().ListOperations(&sharddpb.ListOperationsRequest{Id: op.GetId()})
	if refused != nil {
		c.t.Fatal(refused)
	}
	return list.GetOperations()[0]
}

func (c *cluster) succeed(op *sharddpb.Operation) *sharddpb.Operation {
	c.t.Helper()
	if op = c.wait(op); op.GetState() != sharddpb.Operation_STATE_DONE {
		c.t.Fatalf("%s failed: %s", op.GetPlan(), op.GetError())
	}
	return op
}

func (c *cluster) do(req proto.Message) *sharddpb.Operation {
	c.t.Helper()
	return c.succeed(c.begin(req))
}

func (c *cluster) shards(space string) []*sharddpb.ShardStatus {
	c.t.Helper()
	list, refused := c.leader().ListShards(&sharddpb.ListShardsRequest{Space: space})
	if refused != nil {
		c.t.Fatal(refused)
	}
	return list.GetShards()
}

type field struct {
	name  string
	value []byte
}

// memoryStore is the one key of the controller's machine.
type memoryStore struct{ fields *btree.BTreeG[field] }

func newMemoryStore() *memoryStore {
	return &memoryStore{btree.NewG(16, func(a, b field) bool { return a.name < b.name })}
}

func (*memoryStore) Key() string                     { return "layout" }
func (*memoryStore) Now() base.Time                  { return 0 }
func (*memoryStore) Version() base.Version           { return 1 }
func (*memoryStore) RunsOnce() bool                  { return false }
func (*memoryStore) SetTimer(string, base.Time)      { panic("the controller sets no timer") }
func (*memoryStore) CancelTimer(string)              { panic("the controller sets no timer") }
func (*memoryStore) Send(definition.Message)         { panic("the controller sends no message") }
func (*memoryStore) Cause() *calling.Failure         { return nil }
func (*memoryStore) Revision() base.Revision         { return 0 }
func (*memoryStore) NextRevision() base.Revision     { return 1 }
func (s *memoryStore) Set(name string, value []byte) { s.fields.ReplaceOrInsert(field{name, value}) }
func (s *memoryStore) Delete(name string)            { s.fields.Delete(field{name: name}) }
func (s *memoryStore) DeleteKey()                    { s.fields.Clear(false) }

func (s *memoryStore) Get(name string) ([]byte, bool) {
	f, ok := s.fields.Get(field{name: name})
	return f.value, ok
}

func (s *memoryStore) Range(from, to string, descending bool) iter.Seq2[string, []byte] {
	if descending {
		panic("the controller's machine only ascends")
	}
	return func(yield func(string, []byte) bool) {
		s.fields.AscendGreaterOrEqual(field{name: from}, func(f field) bool {
			return (to == "" || f.name < to) && yield(f.name, f.value)
		})
	}
}
