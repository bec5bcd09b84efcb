package compat

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const peerID = 2

func TestHandshakeIsAsItWas(t *testing.T) {
	t.Parallel()
	current.wantText(t, "handshake.txt", handshake(t, current))
}

func TestMessagesArePackedAsTheyWere(t *testing.T) {
	t.Parallel()
	current.wantText(t, "packed.txt", packed())
}

func TestPeerOfProtocolOneIsAccepted(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		s := start(t, config(set.copy(t, "data")), soon)
		must(must(pb.NewPeerClient(s.dial()).Frames(s.asPeer("1")))(t).Recv())(t)
	})
}

func TestPeerOfTheFirstReleaseIsRefusedByNameOnceTheClusterVersionHasRisen(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		s := start(t, config(set.copy(t, "data")), soon)
		var status *sharddpb.StatusResponse
		s.eventually("the node has read the layout", func() bool {
			status, _ = s.admin().Status(s.ctx)
			return status.GetHealthy()
		})
		_, err := must(pb.NewPeerClient(s.dial()).Frames(s.asFirstRelease("1")))(t).Recv()
		if base.ClusterVersionOf(status.GetClusterVersion()) == base.ClusterV1 {
			check(t, err)
		} else {
			wantError(t, err, "node n2", "run a newer build")
		}
	})
}

func (s *server) hello(request *sharddpb.HelloRequest) *sharddpb.HelloResponse {
	return must(sharddpb.NewDataClient(s.dial()).Hello(s.ctx, request))(s.t)
}

// asPeer returns a context for the calls of another node, which gives no address to call back.
func (s *server) asPeer(protocol string) context.Context {
	return metadata.AppendToOutgoingContext(s.asFirstRelease(protocol), "shardd-cluster-version", fmt.Sprint(base.NewestClusterVersion))
}

// asFirstRelease is asPeer for a node that announces no cluster version.
func (s *server) asFirstRelease(protocol string) context.Context {
	hello := s.hello(new(sharddpb.HelloRequest))
	return metadata.AppendToOutgoingContext(s.ctx,
		"shardd-protocol", protocol, "shardd-cluster", hex.EncodeToString(hello.GetCluster()), "shardd-node", strconv.FormatUint(hello.GetNode().GetId(), 10),
		"shardd-generation", "0", "shardd-lane", "control", "shardd-sender-bin", "\x01\x08\x02\x12\x02n2")
}

// peer stands in for another node, as far as a handshake goes.
type peer struct {
	sharddpb.UnimplementedDataServer
	pb.UnimplementedPeerServer
	hello *sharddpb.HelloResponse
	// greeted has room for the first two hellos.
	greeted chan struct{}
	// control is the metadata of the last control lane that was opened.
	control atomic.Pointer[metadata.MD]
}

func startPeer(t *testing.T, protocol uint32, cluster base.ClusterID) *peer {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	p := &peer{greeted: make(chan struct{}, 2), hello: &sharddpb.HelloResponse{
		ProtocolVersion: protocol, Cluster: cluster[:], Node: &sharddpb.Node{Id: peerID, Name: "n2", Address: listener.Addr().String()},
	}}
	server := grpc.NewServer()
	sharddpb.RegisterDataServer(server, p)
	pb.RegisterPeerServer(server, p)
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	t.Cleanup(server.Stop)
	return p
}

func (p *peer) address() string { return p.hello.GetNode().GetAddress() }

func (p *peer) Hello(context.Context, *sharddpb.HelloRequest) (*sharddpb.HelloResponse, error) {
	select {
	case p.greeted <- struct{}{}:
	default:
	}
	return p.hello, nil
}

func (p *peer) Frames(stream grpc.BidiStreamingServer[pb.Frame, pb.Accepted]) error {
	if md, _ := metadata.FromIncomingContext(stream.Context()); slices.Contains(md.Get("shardd-lane"), "control") {
		p.control.Store(&md)
	}
	<-stream.Context().Done()
	return nil
}

// handshake returns the node's answer to a hello, and the metadata with which it calls a peer. Ports
// differ from run to run, and the build's hash from one compiler to the next, so both are replaced.
func handshake(t *testing.T, set set) string {
	const address = "n1.example:7401"
	dir := set.copy(t, "data")
	var cluster base.ClusterID
	withDisk(t, dir, func(d *disk.Disk, _ []disk.Replica) { cluster = d.Identity().Cluster })
	p := startPeer(t, wire.ProtocolVersion, cluster)
	s := start(t, config(dir, p.address()), soon)
	s.eventually("the node calls its peer", func() bool { return p.control.Load() != nil })

	hello := s.hello(new(sharddpb.HelloRequest))
	hello.Node.Address, hello.Node.Build, hello.Nodes = address, 1, []*sharddpb.Node{hello.GetNode()}
	text := fmt.Sprintf("hello %x\n", must(hello.MarshalVT())(t))
	md := *p.control.Load()
	for _, key := range slices.Sorted(maps.Keys(md)) {
		value := md.Get(key)[0]
		if key == "shardd-sender-bin" {
			sender := new(sharddpb.Node)
			_, bootBytes := binary.Uvarint([]byte(value))
			check(t, sender.UnmarshalVT([]byte(value[bootBytes:])))
			sender.Address = address
			value = fmt.Sprintf("%x%x", value[:bootBytes], must(sender.MarshalVT())(t))
		}
		if strings.HasPrefix(key, "shardd-") || key == "content-type" {
			text += key + " " + value + "\n"
		}
	}
	return text
}

// packed returns one of each thing that is packed by hand to be sent.
func packed() string {
	var text strings.Builder
	show := func(name string, data []byte) { fmt.Fprintf(&text, "%s %x\n", name, data) }
	at := base.TimeOf(written)
	section := wire.AppendIdempotentCall(wire.BeginSection(nil, base.ClientID{1, 15: 2}, 299), 300, at, "add", "key", []byte("5"), "once")
	show("section", section)
	for _, result := range []wire.Result{
		{Status: wire.OK, Value: []byte("5")}, wire.Failure("name", "text"), {Status: wire.Panicked}, {Status: wire.Invalid},
		wire.Wait(at), wire.Waited(300, time.Second), {Status: wire.WrongShard}, wire.BirthRefusal(at), {Status: wire.Forgotten}, {Status: wire.Again},
	} {
		show("result", wire.AppendResult(nil, result))
	}
	show("trace", wire.AppendTrace(nil, 0x0102030405060708, "add", []byte("key")))

	member := func(n uint64) base.Member {
		return base.Member{Node: base.NodeID(1000 + n), Replica: base.ReplicaID(n)}
	}
	id := func(index base.Index) raft.EntryID { return raft.EntryID{Index: index, Term: 3} }
	split, _ := (&pb.Structural{Change: &pb.Structural_Split{Split: &pb.Split{Epoch: 1, At: []byte("g"), Right: 7}}}).MarshalVT() // Numbers and bytes always encode.
	messages := []raft.Message{
		{Kind: raft.MsgAppend, From: member(1), To: member(2), Term: 4, Log: id(199), Hint: id(5), Commit: 6, TruncateTo: 7, Read: 8, Entries: []raft.Entry{
			{EntryID: id(200), Kind: raft.EntryNoop},
			{EntryID: id(201), Kind: raft.EntryCommands, Data: wire.Commands{Head: wire.Head{Stamp: at, Horizon: at - 1}, Sections: [][]byte{section}}.Encode()},
			{EntryID: id(202), Kind: raft.EntryConfig, Config: &base.Config{
				NextReplica: 5, Voters: []base.Member{member(1), member(2)}, Outgoing: []base.Member{member(3)}, Learners: []base.Member{member(4)},
			}},
			{EntryID: id(203), Kind: raft.EntryStructural, Data: split},
		}},
		{Kind: raft.MsgAppendReply, Refused: true}, {Kind: raft.MsgHeartbeat, Sleep: true}, {Kind: raft.MsgHeartbeatReply, Passive: true},
		{Kind: raft.MsgPreVote}, {Kind: raft.MsgPreVoteReply}, {Kind: raft.MsgVote, Transfer: true}, {Kind: raft.MsgVoteReply},
		{Kind: raft.MsgReadIndex}, {Kind: raft.MsgReadIndexReply}, {Kind: raft.MsgTimeoutNow},
	}
	for _, m := range messages {
		show("envelope", wire.AppendEnvelope(nil, &wire.Envelope{Group: 9, Message: m}))
	}
	return text.String()
}
