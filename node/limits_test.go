package node

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// The certificate in these tests has the role admin in ownSpace, read in readSpace, and none in otherSpace. The name of
// that one is in its keys too, so that a leak of either is easy to find.
const ownSpace, readSpace, otherSpace = "own", "shown", "secret"

// limitedRig is two nodes, of which only the first has the machine.
type limitedRig struct {
	*cluster
	mail  mail
	certs string
}

func startLimited(t *testing.T) limitedRig {
	r := limitedRig{cluster: plan(t, 2), mail: newMail()}
	ca := r.secure()
	r.configs[0].Machines = append(r.configs[0].Machines, r.mail.Machine)
	r.startAll()
	r.init()
	for _, name := range []string{ownSpace, readSpace, otherSpace} {
		r.createSpace(&sharddpb.CreateSpaceRequest{Name: name, Machine: "mail", Replicas: 1, KeepChangesMs: uint64(time.Hour.Milliseconds())})
	}
	r.certs = t.TempDir()
	holder := certs.Identity{Name: "tenant", Spaces: map[string]certs.Role{ownSpace: certs.Admin, readSpace: certs.Read}}
	must(certs.Issue(r.certs, string(ca), certs.Request{Identity: holder, Expires: time.Now().AddDate(0, 1, 0)}))(t)
	return r
}

// exchange calls a method of any kind with one message, and returns the bytes of all its responses.
func exchange(ctx context.Context, conn *grpc.ClientConn, method string, request proto.Message) (responses string, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return "", err
	}
	_ = stream.SendMsg(request)
	_ = stream.CloseSend()
	for {
		var response emptypb.Empty
		if err := stream.RecvMsg(&response); errors.Is(err, io.EOF) {
			return responses, nil
		} else if err != nil {
			return responses, err
		}
		responses += string(response.ProtoReflect().GetUnknown())
	}
}

// ask is exchange through the moments in which a node has yet to hear of something.
func (r limitedRig) ask(conn *grpc.ClientConn, method string, request proto.Message) (responses string, err error) {
	// Only a node is believed when it says whose call it passes on.
	claiming := metadata.AppendToOutgoingContext(r.ctx, "shardd-role", "admin")
	r.eventually(method+" is answered", func() bool {
		responses, err = exchange(claiming, conn, method, request)
		return status.Code(err) != codes.Unavailable
	})
	return responses, err
}

// requestsAbout says again which methods serve a limited certificate for one space, with a request about a shard's space.
func requestsAbout(shard *sharddpb.ShardStatus) map[string]proto.Message {
	space := shard.GetSpace()
	name, query := space.GetName(), &sharddpb.CallRequest{Space: space.GetName(), Operation: "inbox"}
	return map[string]proto.Message{
		sharddpb.Data_Locate_FullMethodName:          &sharddpb.LocateRequest{Space: name},
		sharddpb.Data_Call_FullMethodName:            query,
		sharddpb.Data_Scan_FullMethodName:            &sharddpb.ScanRequest{Space: name, Operation: "inbox"},
		sharddpb.Data_Changes_FullMethodName:         &sharddpb.ChangesRequest{Space: name},
		sharddpb.Data_Inspect_FullMethodName:         &sharddpb.InspectRequest{Space: name, Key: []byte("sender")},
		sharddpb.Data_BeginExport_FullMethodName:     &sharddpb.BeginExportRequest{Space: name},
		sharddpb.Data_KeepExport_FullMethodName:      &sharddpb.KeepExportRequest{Space: name, Cut: 1, End: true},
		sharddpb.Data_Import_FullMethodName:          &sharddpb.ImportRequest{Space: name, Id: "i", FirstLine: 1, Lines: []byte(`{"key":"i","fields":{"mood":"new"}}` + "\n")},
		sharddpb.Data_Convert_FullMethodName:         &sharddpb.ConvertRequest{Call: query},
		sharddpb.Data_Transact_FullMethodName:        &sharddpb.TransactRequest{Calls: []*sharddpb.CallRequest{{Space: ownSpace, Operation: "inbox"}, query}},
		sharddpb.Admin_ListShards_FullMethodName:     &sharddpb.ListShardsRequest{Space: name},
		sharddpb.Admin_ListReplicas_FullMethodName:   &sharddpb.ListReplicasRequest{Shard: shard.GetId()},
		sharddpb.Admin_ListMessages_FullMethodName:   &sharddpb.ListMessagesRequest{Space: name},
		sharddpb.Admin_ReadLog_FullMethodName:        &sharddpb.ReadLogRequest{Shard: shard.GetId()},
		sharddpb.Admin_Verify_FullMethodName:         &sharddpb.VerifyRequest{Shard: shard.GetId()},
		sharddpb.Admin_ListBlueprints_FullMethodName: &sharddpb.ListBlueprintsRequest{Space: name},
		sharddpb.Admin_Cut_FullMethodName:            &sharddpb.CutRequest{Spaces: []uint64{space.GetId()}},
		sharddpb.Admin_Export_FullMethodName:         &sharddpb.ExportRequest{Space: space.GetId()},
	}
}

// servesTrimmed says again which methods answer a limited certificate that names no space.
func servesTrimmed(method string) bool {
	switch method[strings.LastIndex(method, "/")+1:] {
	case "Hello", "Stream", "Status", "ListNodes", "ListSpaces", "ListShards", "ListMachines", "ListOperations", "ListBars",
		"ListMessages", "ListBlueprints", "KeepCut":
		return true
	}
	return false
}

func TestLimitedCertificateOnEveryRPC(t *testing.T) {
	r := startLimited(t)
	tenant := must(client.Dial(r.ctx, client.Config{Endpoints: r.configs[0].Join, Certs: r.certs}))(t)
	defer tenant.Close()
	t.Run("messages", func(t *testing.T) { r.checkMessages(t, tenant) })
	t.Run("methods", r.checkMethods)
	t.Run("parcels", r.checkParcels)
	t.Run("commands", r.checkCommands)
	t.Run("backups", func(t *testing.T) { r.checkBackups(t, tenant) })
	t.Run("transactions", func(t *testing.T) { r.checkTransactions(t, tenant) })
	t.Run("a name that is used again", func(t *testing.T) {
		// A drop waits for the space's messages.
		must(r.mail.setMood.Call(r.ctx, r.nodes[0].Client().Space(otherSpace), otherSpace+"-away", "back"))(t)
		r.finish(r.admin().DropSpace(r.ctx, &sharddpb.DropSpaceRequest{Name: ownSpace}))
		r.createSpace(&sharddpb.CreateSpaceRequest{Name: ownSpace, Machine: "mail", Replicas: 1})
		must(r.mail.setMood.Call(r.ctx, tenant.Space(ownSpace), "k", "new"))(t)
	})
}

// checkMessages leaves failed messages behind, so that the lists and the status have something to hide.
func (r limitedRig) checkMessages(t *testing.T, tenant *client.Client) {
	node := r.nodes[0].Client()
	must(r.mail.send.Call(r.ctx, tenant.Space(ownSpace), "k", letter{otherSpace, "open", "hello"}))(t)
	r.awaitInbox(r.mail, otherSpace, "open", "hello")

	for _, space := range []string{ownSpace, readSpace, otherSpace} {
		must(r.mail.setMood.Call(r.ctx, node.Space(space), space+"-key", "cross"))(t)
	}
	for _, ends := range [][2]string{{ownSpace, ownSpace}, {readSpace, ownSpace}, {otherSpace, readSpace}, {readSpace, otherSpace}} {
		must(r.mail.send.Call(r.ctx, node.Space(ends[0]), "sender", letter{ends[1], ends[1] + "-key", "no"}))(t)
	}
	all := r.awaitStuck("", 4)
	if seen := must(tenant.Admin().Messages(r.ctx, ""))(t).GetMessages(); len(seen) != 2 {
		t.Errorf("the certificate sees %v, want the two messages that stay within its spaces", seen)
	}
	conn := r.rawTLS(0, r.certs)
	for _, m := range all {
		redirect := &sharddpb.SettleMessageRequest{Id: m.GetId(), ToSpace: otherSpace}
		if _, err := r.ask(conn, sharddpb.Admin_SettleMessage_FullMethodName, redirect); status.Code(err) != codes.PermissionDenied {
			t.Errorf("sending %v to another space: %v", m, err)
		}
		_, err := r.ask(conn, sharddpb.Admin_SettleMessage_FullMethodName, &sharddpb.SettleMessageRequest{Id: m.GetId(), Discard: true})
		if own := m.GetFromSpace() == ownSpace && m.GetToSpace() == ownSpace; own != (err == nil) {
			t.Errorf("discarding %v: %v", m, err)
		}
	}
	r.awaitStuck("", 3)
	// This one stays in its sender's outbox, where an inspection finds it.
	must(r.mail.setMood.Call(r.ctx, node.Space(otherSpace), otherSpace+"-away", "away"))(t)
	must(r.mail.send.Call(r.ctx, tenant.Space(ownSpace), "sender", letter{otherSpace, otherSpace + "-away", "later"}))(t)
	r.eventually("the status names the other space", func() bool {
		return strings.Contains(must(r.admin().Status(r.ctx))(t).String(), otherSpace)
	})
}

// checkMethods walks all that a node serves, so a method that is added is refused until this file says otherwise.
func (r limitedRig) checkMethods(t *testing.T) {
	own, shown, other := requestsAbout(r.shard(ownSpace)), requestsAbout(r.shard(readSpace)), requestsAbout(r.shard(otherSpace))
	conns := []*grpc.ClientConn{r.rawTLS(0, r.certs), r.rawTLS(1, r.certs)}
	want := func(conn *grpc.ClientConn, method string, request proto.Message, code codes.Code) {
		responses, err := r.ask(conn, method, request)
		if status.Code(err) != code {
			t.Errorf("%s with {%v}: got %v, want %v", method, request, err, code)
		}
		asked := strings.Contains(string(must(proto.Marshal(request))(t)), otherSpace)
		// A shard's own log and records hold what it has sent to other spaces.
		ownData := method == sharddpb.Admin_ReadLog_FullMethodName || method == sharddpb.Admin_Export_FullMethodName
		if said := responses + status.Convert(err).Message(); !asked && !(ownData && err == nil) && strings.Contains(said, otherSpace) {
			t.Errorf("%s with {%v} reveals the other space: %q", method, request, said)
		}
	}
	for _, method := range r.methods(conns[0]) {
		if own[method] != nil {
			want(conns[0], method, own[method], codes.OK)
			want(conns[0], method, shown[method], map[bool]codes.Code{false: codes.PermissionDenied}[wantedRole(method) == certs.Read])
		}
		for _, conn := range conns {
			switch {
			case strings.HasPrefix(method, "/grpc."), method == sharddpb.Admin_SettleMessage_FullMethodName:
			case servesTrimmed(method):
				want(conn, method, &emptypb.Empty{}, codes.OK)
			case own[method] == nil:
				want(conn, method, &emptypb.Empty{}, codes.PermissionDenied)
			}
			if other[method] != nil {
				want(conn, method, other[method], codes.PermissionDenied)
			}
		}
	}
	want(conns[0], sharddpb.Admin_ReadLog_FullMethodName, &sharddpb.ReadLogRequest{Shard: uint64(base.ControllerGroup)}, codes.PermissionDenied)
	want(conns[0], sharddpb.Data_Describe_FullMethodName, &sharddpb.DescribeRequest{Machine: "mail"}, codes.OK)
	want(conns[0], sharddpb.Data_Describe_FullMethodName, &sharddpb.DescribeRequest{Machine: "kv"}, codes.PermissionDenied)
	want(conns[0], sharddpb.Data_Locate_FullMethodName, &sharddpb.LocateRequest{Space: "unmade"}, codes.PermissionDenied)
	if spaces, _ := r.ask(conns[1], sharddpb.Admin_ListSpaces_FullMethodName, &emptypb.Empty{}); !strings.Contains(spaces, readSpace) {
		t.Errorf("the list of spaces lacks the certificate's own: %q", spaces)
	}
}

// checkCommands goes through the node that lacks the machine too, which cannot tell a command from a query.
func (r limitedRig) checkCommands(t *testing.T) {
	for i := range r.nodes {
		conn := r.rawTLS(i, r.certs)
		command := &sharddpb.CallRequest{Space: ownSpace, Operation: "mood", Argument: &sharddpb.CallRequest_Json{Json: `"calm"`}}
		must(r.ask(conn, sharddpb.Data_Call_FullMethodName, command))(t)
		must(r.ask(conn, sharddpb.Data_Call_FullMethodName, &sharddpb.CallRequest{Space: readSpace, Operation: "inbox"}))(t)
		command.Space = readSpace
		_, err := r.ask(conn, sharddpb.Data_Call_FullMethodName, command)
		wantError(t, err, "PermissionDenied", `a command needs the role write in space "shown", and certificate "tenant" is limited to admin:own, read:shown`)
	}
}

func (r limitedRig) checkParcels(t *testing.T) {
	stream := must(sharddpb.NewDataClient(r.rawTLS(0, r.certs)).Stream(r.ctx))(t)
	var seq base.Seq
	section := func(operation string, argument []byte) []byte {
		seq++
		return wire.AppendCall(wire.BeginSection(nil, base.ClientID{1}, 0), seq, base.Time(time.Now().UnixMicro()), operation, "raw", argument)
	}
	want := func(space string, parcel *sharddpb.Parcel, allowed bool) {
		parcel.Shard, parcel.Machine = r.shard(space).GetId(), "mail"
		_ = stream.Send(&sharddpb.StreamRequest{Parcels: []*sharddpb.Parcel{parcel}})
		got := must(stream.Recv())(t).GetReceipts()[0]
		wanted := map[bool]refusal.Code{false: refusal.Denied}[allowed]
		if got.GetRefusal().GetCode() != wanted || strings.Contains(got.String(), otherSpace) {
			t.Errorf("in space %s, {%v} got {%v}, want %v", space, parcel, got, wanted)
		}
	}
	for _, space := range []string{ownSpace, readSpace, otherSpace} {
		want(space, &sharddpb.Parcel{Queries: section("inbox", nil)}, space != otherSpace)
		want(space, &sharddpb.Parcel{Scan: &sharddpb.Scan{Limit: 10}}, space != otherSpace)
		want(space, &sharddpb.Parcel{Watch: &sharddpb.Watch{Revision: 1 << 40}}, space != otherSpace)
		want(space, &sharddpb.Parcel{Watch: &sharddpb.Watch{Revision: 1 << 40, Command: true}}, space == ownSpace)
		want(space, &sharddpb.Parcel{Commands: section("mood", nil)}, space == ownSpace)

		// These go to the certificate's own space, and would have nodes ask or tell a key of the given one.
		id, key := make([]byte, len(base.TransactionID{})), &pb.Address{Space: r.shard(space).GetSpace().GetId(), Key: []byte("raw")}
		call := wire.Encode(&pb.TransactionRequest{Id: id, Home: key, Operation: "inbox", Query: true})
		want(ownSpace, &sharddpb.Parcel{Commands: section(wire.OpCall, call)}, space == ownSpace)
		for _, end := range []string{wire.OpCommit, wire.OpAbort} {
			want(ownSpace, &sharddpb.Parcel{Commands: section(end, wire.Encode(&pb.TransactionRequest{Id: id, Keys: []*pb.Address{key}}))}, space == ownSpace)
		}
	}
}

func (r limitedRig) checkBackups(t *testing.T, tenant *client.Client) {
	saved := must(tenant.Admin().Backup(r.ctx, t.TempDir(), client.BackupOptions{}))(t).GetSpaces()
	if len(saved) != 1 || saved[0].GetBlueprint().GetSpace().GetName() != ownSpace {
		t.Errorf("the backup has %v, want only the space in which the certificate is admin", saved)
	}
	// With a cut, Export reads the view, whatever space the request and the view name.
	full := sharddpb.NewAdminClient(r.rawTLS(0, r.configs[0].Certs))
	cut := must(full.Cut(r.ctx, &sharddpb.CutRequest{Spaces: []uint64{r.shard(otherSpace).GetSpace().GetId()}}))(t)
	view, own := cut.GetViews()[0], r.shard(ownSpace).GetSpace().GetId()
	view.Space = own
	_, err := r.ask(r.rawTLS(0, r.certs), sharddpb.Admin_Export_FullMethodName, &sharddpb.ExportRequest{Space: own, Cut: cut.GetCut(), View: view})
	wantError(t, err, "PermissionDenied")
	for _, named := range []string{ownSpace, otherSpace} {
		_, err = r.ask(r.rawTLS(0, r.certs), sharddpb.Data_ReadExport_FullMethodName, &sharddpb.ReadExportRequest{Space: named, Cut: cut.GetCut(), View: view})
		wantError(t, err, "PermissionDenied")
	}
}

func (r limitedRig) checkTransactions(t *testing.T, tenant *client.Client) {
	for _, second := range []string{ownSpace, readSpace, otherSpace} {
		err := tenant.Transact(r.ctx, func(txn machine.Txn) error {
			if _, err := r.mail.send.Call(r.ctx, txn.Space(ownSpace), "home", letter{"", "tally", second}); err != nil {
				return err
			}
			_, err := r.mail.inbox.Call(r.ctx, txn.Space(second), "second", struct{}{})
			return err
		})
		if second == ownSpace {
			must(0, err)(t)
		} else if wantError(t, err, "is limited to"); !errors.Is(err, client.ErrNotApplied) {
			t.Errorf("%v is not ErrNotApplied", err)
		}
	}
	// One key's messages to another arrive in order, so any from the refused transactions would come before this one.
	must(r.mail.send.Call(r.ctx, tenant.Space(ownSpace), "home", letter{"", "tally", "last"}))(t)
	r.awaitInbox(r.mail, ownSpace, "tally", ownSpace, "last")
}
