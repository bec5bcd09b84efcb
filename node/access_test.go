package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

// authority is the directory of a certificate authority.
type authority string

func newAuthority(t *testing.T) authority {
	dir := t.TempDir()
	if err := certs.CreateAuthority(dir, time.Now().AddDate(1, 0, 0)); err != nil {
		t.Fatal(err)
	}
	return authority(dir)
}

// issue returns a new certificate directory, whose holder is named after its role.
func (a authority) issue(t *testing.T, role certs.Role) string {
	dir := t.TempDir()
	request := certs.Request{Identity: certs.Identity{Name: "a-" + role.String(), Role: role}, Hosts: []string{"127.0.0.1"}, Expires: time.Now().AddDate(0, 1, 0)}
	must(certs.Issue(dir, string(a), request))(t)
	return dir
}

// secure gives every node of a planned cluster a certificate.
func (c *cluster) secure() authority {
	ca := newAuthority(c.t)
	for i := range c.configs {
		c.configs[i].Certs = ca.issue(c.t, certs.Node)
	}
	return ca
}

// rawTLS connects as any gRPC program would, with the certificate in dir, or none if dir is empty.
func (c *cluster) rawTLS(i int, dir string) *grpc.ClientConn {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(c.configs[i].Certs, "ca.crt")))(c.t))
	if dir != "" {
		config.Certificates = append(config.Certificates, must(tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")))(c.t))
	}
	conn := must(grpc.NewClient("passthrough:///"+c.nodes[i].Address(), grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy()))(c.t)
	c.t.Cleanup(func() { conn.Close() })
	return conn
}

// methods asks a node for all the services that it has registered, and returns their RPCs.
func (c *cluster) methods(conn *grpc.ClientConn) (methods []string) {
	stream := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(c.ctx))(c.t)
	_ = stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}})
	for _, service := range must(stream.Recv())(c.t).GetListServicesResponse().GetService() {
		all := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName())))(c.t).(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			methods = append(methods, fmt.Sprintf("/%s/%s", service.GetName(), all.Get(i).Name()))
		}
	}
	_ = stream.CloseSend()
	return methods
}

// knock calls a method of any kind with one empty message, and returns how it first answers.
func knock(ctx context.Context, conn *grpc.ClientConn, method string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	_ = stream.SendMsg(&emptypb.Empty{})
	_ = stream.CloseSend()
	if err := stream.RecvMsg(&emptypb.Empty{}); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// wantedRole says again who may call what, so that no rule is loosened by a change in one place.
func wantedRole(method string) certs.Role {
	service, name, _ := strings.Cut(method[1:], "/")
	switch {
	case strings.HasPrefix(service, "shardd.peer."):
		return certs.Node
	case strings.HasPrefix(service, "grpc."), slices.Contains([]string{
		"Hello", "Locate", "Call", "Convert", "Scan", "Stream", "Status", "GetBalancer", "ListBars", "ListCallStats", "ListMessages",
		"ListNodes", "ListSpaces", "ListShards", "ListReplicas", "ListOperations", "ListMachines",
		"Changes", "Describe", "Inspect", "BeginExport", "ReadExport", "KeepExport",
	}, name):
		return certs.Read
	case name == "Transact":
		return certs.Write
	}
	return certs.Admin
}

func TestEveryRPCHasARule(t *testing.T) {
	c := plan(t, 1)
	ca := c.secure()
	c.startAll()
	c.init()
	conns := map[certs.Role]*grpc.ClientConn{}
	for role := certs.Read; role <= certs.Node; role++ {
		conns[role] = c.rawTLS(0, ca.issue(t, role))
	}
	methods := c.methods(conns[certs.Read])
	if !slices.Contains(methods, "/shardd.peer.v1.Peer/Frames") || !slices.Contains(methods, sharddpb.Admin_Init_FullMethodName) {
		t.Fatalf("the node lists only %q", methods)
	}
	for words, conn := range map[string]*grpc.ClientConn{
		"needs TLS":                  c.raw(0),
		"needs a client certificate": c.rawTLS(0, ""),
		"is foreign":                 c.rawTLS(0, newAuthority(t).issue(t, certs.Node)),
	} {
		for _, method := range methods {
			var err error
			// The node soon hangs up on a stranger, and that may meet a call.
			c.eventually("a stranger is answered", func() bool {
				err = knock(c.ctx, conn, method)
				return status.Code(err) != codes.Unavailable
			})
			if status.Code(err) != codes.Unauthenticated || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v, want a refusal with %q", method, err, words)
			}
		}
	}
	for role, conn := range conns {
		for _, method := range methods {
			err := knock(c.ctx, conn, method)
			denied := status.Code(err) == codes.PermissionDenied
			if denied != (role < wantedRole(method)) || status.Code(err) == codes.Unauthenticated || c.ctx.Err() != nil {
				t.Errorf("%s should need the role %s in rpc/rules.go, and the role %s got: %v", method, wantedRole(method), role, err)
			}
		}
		wantError(t, knock(c.ctx, conn, "/shardd.v1.Admin/Unheard"), "has no rule")
	}
	posing := metadata.AppendToOutgoingContext(c.ctx, "shardd-sender-bin", "card")
	wantError(t, knock(posing, conns[certs.Admin], sharddpb.Data_Hello_FullMethodName), "speaking as a node needs the role node")
}

func TestReadRoleRunsNoCommand(t *testing.T) {
	c := plan(t, 2)
	ca := c.secure()
	// n2 lacks the machine, so it passes calls on under its own certificate.
	c.configs[0].Machines = append(c.configs[0].Machines, bank.Machine)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "bank", Machine: "bank", Replicas: 1})
	shard := c.shard("bank").GetId()
	reader, writer := ca.issue(t, certs.Read), ca.issue(t, certs.Write)
	call := func(ctx context.Context, data sharddpb.DataClient, request *sharddpb.CallRequest) (response *sharddpb.CallResponse, err error) {
		request.Space, request.Key = "bank", []byte("alice")
		c.eventually("the call is answered", func() bool {
			response, err = data.Call(ctx, request)
			return status.Code(err) != codes.Unavailable
		})
		return response, err
	}
	one := &sharddpb.CallRequest_Json{Json: "1"}
	claiming := metadata.AppendToOutgoingContext(c.ctx, "shardd-role", "node")
	for i := range c.nodes {
		must(call(c.ctx, sharddpb.NewDataClient(c.rawTLS(i, writer)), &sharddpb.CallRequest{Operation: "deposit", Argument: one}))(t)
		data := sharddpb.NewDataClient(c.rawTLS(i, reader))
		for _, request := range []*sharddpb.CallRequest{
			{Argument: one},
			{Argument: one, Read: sharddpb.Read_READ_LOG},
			{Argument: one, Local: i == 0},
			{Argument: &sharddpb.CallRequest_Encoded{Encoded: []byte{2}}},
		} {
			request.Operation = "deposit"
			_, err := call(claiming, data, request)
			wantError(t, err, "PermissionDenied", `a command needs the role write, and certificate "a-read" has the role read`)
		}
	}

	section := func(operations ...string) []byte {
		packed := wire.BeginSection(nil, base.ClientID{1}, 0)
		for _, operation := range operations {
			packed = wire.AppendCall(packed, 1, base.Time(time.Now().UnixNano()), operation, "alice", []byte{2})
		}
		return packed
	}
	stream := must(sharddpb.NewDataClient(c.rawTLS(0, reader)).Stream(claiming))(t)
	for want, parcels := range map[refusal.Code][]*sharddpb.Parcel{
		refusal.Denied: {
			{Commands: section("deposit")},
			{Commands: section("deposit"), Read: sharddpb.Read_READ_STALE},
			{Commands: section("deposit"), Queries: section("balance")},
			{Commands: section("deposit"), Scan: &sharddpb.Scan{}},
			{Watch: &sharddpb.Watch{Key: []byte("alice"), Operation: "deposit", Argument: []byte{2}, Command: true}},
		},
		refusal.UnknownOperation: {
			{Queries: section("deposit")},
			{Queries: section("balance", "deposit"), Read: sharddpb.Read_READ_LOG},
			{Scan: &sharddpb.Scan{Operation: "deposit", Argument: []byte{2}}},
		},
	} {
		for _, parcel := range parcels {
			parcel.Shard, parcel.Machine = shard, "bank"
			_ = stream.Send(&sharddpb.StreamRequest{Parcels: []*sharddpb.Parcel{parcel}})
			if got := must(stream.Recv())(t).GetReceipts()[0]; got.GetRefusal().GetCode() != want {
				t.Errorf("%v got %v, want %v", parcel, got, want)
			}
		}
	}
	balance := must(call(c.ctx, sharddpb.NewDataClient(c.rawTLS(1, reader)), &sharddpb.CallRequest{Operation: "balance", Read: sharddpb.Read_READ_LOG}))(t)
	if balance.GetJson() != "2" {
		t.Errorf("the balance is %v, want the writer's 2", balance)
	}
}

func TestAuthorityIsReplacedWhileServing(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for connections to be judged again")
	}
	c := plan(t, 3)
	old, fresh := c.secure(), newAuthority(t)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"})
	dial := func(dir string) *kv.Store {
		outsider := must(client.Dial(c.ctx, client.Config{Endpoints: c.configs[0].Join, Certs: dir}))(t)
		t.Cleanup(func() { outsider.Close() })
		return kv.NewStore(outsider.Space("kv"))
	}
	dirs := []string{old.issue(t, certs.Write)}
	store, count := dial(dirs[0]), int64(0)
	incr := func() {
		if count++; must(store.Incr(c.ctx, "n", 1))(t) != count {
			t.Fatalf("increment %d was lost or repeated", count)
		}
	}
	for i, config := range c.configs {
		dirs = append(dirs, config.Certs)
		// Either end may be the first to close a connection between nodes. Only the node judges this one.
		if err := knock(c.ctx, c.rawTLS(i, old.issue(t, certs.Read)), sharddpb.Data_Hello_FullMethodName); err != nil {
			t.Fatal(err)
		}
	}
	replace := func(dir, name string, from ...string) {
		var text []byte
		for _, source := range from {
			text = append(text, must(os.ReadFile(filepath.Join(source, name)))(t)...)
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
		incr()
	}
	for _, dir := range dirs {
		replace(dir, "ca.crt", string(old), string(fresh))
	}
	for i, dir := range dirs {
		renewed := fresh.issue(t, []certs.Role{certs.Write, certs.Node}[min(i, 1)])
		replace(dir, "tls.crt", renewed)
		replace(dir, "tls.key", renewed)
	}
	for _, dir := range dirs {
		replace(dir, "ca.crt", string(fresh))
	}
	for _, config := range c.configs {
		c.eventually("connections of the old authority are closed", func() bool {
			incr()
			return c.log.has("closed a connection", "node="+config.Name, "a-read", "is foreign") && c.log.has("closed a connection", "a-node", "is foreign")
		})
	}
	c.awaitFull()
	incr()
	wantError(t, knock(c.ctx, c.rawTLS(0, old.issue(t, certs.Admin)), sharddpb.Data_Hello_FullMethodName), "is foreign")
}
