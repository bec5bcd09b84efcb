package node

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/recovery/salvage"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// errHalted is why a node that waits for a recovery has no engine.
var errHalted = errors.New("the node is halted for a recovery")

// survivor is the node's part in recoveries. Its changes to the disk are made under bindMu, while
// there is no engine.
type survivor struct {
	node *Node
	// port is where the node listens again once it has halted.
	port     *net.TCPAddr
	standing atomic.Pointer[peer.Standing]
	// order holds one that a running node has yet to obey. The coordinator repeats any that is dropped.
	order chan *pb.HaltOrder
	// stuck says that a job outlived a halt, and is still using the disk.
	stuck bool
}

func newSurvivor(n *Node, port *net.TCPAddr) *survivor {
	s := &survivor{node: n, port: port, order: make(chan *pb.HaltOrder, 1)}
	s.standing.Store(&peer.Standing{})
	return s
}

// Standing returns where recoveries have left the node.
func (s *survivor) Standing() peer.Standing { return *s.standing.Load() }

func (s *survivor) stored() (*peer.Standing, error) {
	stored, err := s.node.disk.State.Standing()
	standing := &peer.Standing{Generation: base.Generation(stored.GetGeneration()), Banned: stored.GetBanned()}
	if stored.GetHalted() {
		standing.Halted = s.node.disk.Identity().Cluster
	}
	return standing, err
}

// Survey returns the node's inventory.
func (s *survivor) Survey() (*pb.Inventory, error) {
	n := s.node
	inventory, err := salvage.Survey(n.disk)
	if err != nil {
		return nil, err
	}
	inventory.Node, inventory.Time = n.self.Node, int64(base.TimeOf(time.Now()))
	if e := n.member(); e != nil {
		inventory.Peers = e.peers.Nodes()
		e.loop.call(func() { inventory.Heard = e.host.Controller().Layout() })
		return inventory, nil
	}
	for id, address := range n.disk.Addresses() {
		inventory.Peers = append(inventory.Peers, &sharddpb.Node{Id: uint64(id), Address: address})
	}
	return inventory, nil
}

// Halt leaves a running node's halt to obey, since the server cannot stop inside one of its calls.
func (s *survivor) Halt(order *pb.HaltOrder) error {
	s.node.bindMu.Lock()
	defer s.node.bindMu.Unlock()
	if s.node.engine == nil {
		return s.storeHalt(order, nil)
	}
	select {
	case s.order <- order:
	default:
	}
	return nil
}

func (s *survivor) storeHalt(order *pb.HaltOrder, heard *pb.Layout) error {
	if err := salvage.Halt(s.node.disk, order, heard); err != nil {
		return err
	}
	standing, err := s.stored()
	if err == nil {
		s.standing.Store(standing)
	}
	return err
}

// obey returns when the node begins to stop.
func (s *survivor) obey() {
	for n := s.node; n.running.Err() == nil; {
		select {
		case <-n.running.Done():
		case order := <-s.order:
			if e := n.member(); e != nil && base.Generation(order.GetGeneration()) == s.Standing().Generation {
				if err := s.halt(e, order); err != nil {
					n.fail(fmt.Errorf("cannot halt for a recovery: %w", err))
				}
			}
		}
	}
}

// halt closes the port and stops the engine, so that no connection and no job outlives the ban, and
// then listens again.
func (s *survivor) halt(e *engine, order *pb.HaltOrder) error {
	n := s.node
	n.self.Logger.Warn("halting for a recovery", "banned", order.GetBanned())
	halting := s.Standing()
	halting.Halted = e.cluster
	s.standing.Store(&halting)
	n.server.Attach(nil)
	n.server.HangUp(flushTimeout)
	err := e.stop()
	n.bindMu.Lock()
	defer n.bindMu.Unlock()
	n.engine, s.stuck = nil, err != nil
	if s.stuck {
		return err
	}
	e.host.Abandon()
	if err := s.storeHalt(order, e.host.Controller().Layout()); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", s.port)
	if err != nil {
		return err
	}
	n.server.Listen(listener)
	n.serve()
	return nil
}

// Refound returns once the node serves in the plan's generation.
func (s *survivor) Refound(plan *pb.RecoveryPlan) error {
	n := s.node
	n.bindMu.Lock()
	err := salvage.Accept(n.disk, plan)
	n.bindMu.Unlock()
	if err == nil {
		_, err = n.bind(n.disk.Identity().Cluster, false)
	}
	if err != nil && refusal.From(err) == nil {
		return refusal.New(refusal.Uncertain, "%v", err)
	}
	return err
}

// startEngine carries out any plan that the node has taken, and starts and attaches an engine
// unless the node is still halted.
func (s *survivor) startEngine() (*engine, error) {
	n := s.node
	if err := salvage.Refound(n.disk, n.machines); err != nil {
		return nil, fmt.Errorf("cannot carry out the recovery: %w; mend that, start the node, and run `shardctl recover` again", err)
	}
	standing, err := s.stored()
	if err != nil {
		return nil, err
	}
	if !standing.Halted.IsZero() {
		s.standing.Store(standing)
		n.self.Logger.Warn("halted until `shardctl recover` is run again")
		return nil, errHalted
	}
	// The engine's first calls need the new generation, and until it is attached a halted node must
	// not pass for an empty one.
	starting := *standing
	starting.Halted = s.Standing().Halted
	s.standing.Store(&starting)
	e, err := startEngine(n)
	if err != nil {
		return nil, err
	}
	n.server.Attach(e.backend(ownClient{n}))
	s.standing.Store(standing)
	if !starting.Halted.IsZero() {
		n.self.Logger.Info("recovered", "generation", standing.Generation)
	}
	return e, nil
}

// inherit gives an empty node the generation and the bans of the cluster that it is about to join.
func (s *survivor) inherit(from peer.Standing) error {
	n := s.node
	n.bindMu.Lock()
	defer n.bindMu.Unlock()
	if !n.disk.Identity().Cluster.IsZero() {
		return nil
	}
	return salvage.Store(n.disk, &pb.Standing{Generation: uint64(from.Generation), Banned: from.Banned})
}

// learnStanding stops the node if a greeting shows that its cluster has been recovered without it. It reports
// whether the two are in one generation.
func (s *survivor) learnStanding(g peer.Greeting) bool {
	own := s.Standing()
	if own.Bans(base.NodeID(g.Node.GetId())) {
		return false
	}
	if g.Bans(s.node.disk.Identity().Node) || g.Generation > own.Generation && own.Halted.IsZero() {
		s.Dismiss(g.Address)
	}
	return g.Generation == own.Generation
}

// Dismiss stops the node, which with others that were lost might otherwise serve old data.
func (s *survivor) Dismiss(by string) {
	s.node.fail(fmt.Errorf("this node can never rejoin its cluster, which `shardctl recover` has rebuilt without it, as the node at %s says: "+
		"start it with an empty directory in place of %q, and it joins as a new node", by, s.node.config.Data))
}
