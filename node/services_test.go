package node

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func jsonCall(space, key, operation, argument string) *sharddpb.CallRequest {
	return &sharddpb.CallRequest{Space: space, Key: []byte(key), Operation: operation, Argument: &sharddpb.CallRequest_Json{Json: argument}}
}

func TestServicesOnANodeThatDoesNotLead(t *testing.T) {
	// The last part waits for three election timeouts, and the others need leaders that stay.
	c := plan(t, 3).timeout(2 * time.Second).run()
	c.awaitFull()
	shard := c.shard("kv")
	leaders := []string{shard.GetLeader(), must(c.admin().Status(c.ctx))(t).GetControllerLeader()}
	asked := slices.IndexFunc(c.configs, func(config Config) bool { return !slices.Contains(leaders, config.Name) })
	conn := c.raw(asked)
	data, admin := sharddpb.NewDataClient(conn), sharddpb.NewAdminClient(conn)

	t.Run("reflection", func(t *testing.T) {
		ctx, cancel := context.WithCancel(c.ctx)
		defer cancel()
		stream := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))(t)
		symbol := &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "shardd.v1.Data.Call"}
		if err := stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: symbol}); err != nil {
			t.Fatal(err)
		}
		if response := must(stream.Recv())(t); len(response.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
			t.Fatalf("reflection answered %v", response)
		}
	})

	t.Run("call", func(t *testing.T) {
		if response := must(data.Call(c.ctx, jsonCall("kv", "n", "incr", "41")))(t); response.GetJson() != "41" {
			t.Fatalf("incr gave %v", response)
		}
		for _, local := range []bool{false, true} {
			get := &sharddpb.CallRequest{Space: "kv", Key: []byte("n"), Operation: "get", Local: local}
			if response := must(data.Call(c.ctx, get))(t); !strings.Contains(response.GetJson(), `"41"`) {
				t.Errorf("get with local=%v gave %v", local, response)
			}
			get.Key = []byte("absent")
			if response := must(data.Call(c.ctx, get))(t); response.GetError().GetMessage() != kv.ErrNotFound.Error() {
				t.Errorf("get of an absent key with local=%v gave %v", local, response)
			}
		}
	})

	t.Run("refused calls", func(t *testing.T) {
		for _, refused := range []struct {
			request *sharddpb.CallRequest
			code    refusal.Code
		}{
			{jsonCall("nowhere", "k", "incr", "1"), refusal.NotFound},
			{jsonCall("kv", "k", "frob", "1"), refusal.UnknownOperation},
			{jsonCall("kv", "k", "incr", "{"), refusal.Invalid},
			{jsonCall("kv", strings.Repeat("k", base.MaxKeyBytes+1), "incr", "1"), refusal.Invalid},
			{&sharddpb.CallRequest{Space: "kv", Operation: "get", Machine: "bank"}, refusal.Invalid},
			{&sharddpb.CallRequest{Space: "kv", Operation: "get", Read: 99}, refusal.Invalid},
			{&sharddpb.CallRequest{Space: "kv", Operation: "get", Read: sharddpb.Read_READ_LOG, Local: true}, refusal.NotLeader},
		} {
			_, err := data.Call(c.ctx, refused.request)
			wantCode(t, err, refused.code)
		}
		_, err := data.Call(metadata.AppendToOutgoingContext(c.ctx, wire.MetadataCluster, base.ClusterID{1}.String()), jsonCall("kv", "k", "incr", "1"))
		wantCode(t, err, refusal.Foreign)
	})

	t.Run("replicas and log", func(t *testing.T) {
		replicas := must(admin.ListReplicas(c.ctx, &sharddpb.ListReplicasRequest{Shard: shard.GetId()}))(t).GetReplicas()
		if len(replicas) != 3 || replicas[index(shard.GetLeader())].GetRole() != "leader" {
			t.Errorf("replicas: %v", replicas)
		}
		for local, want := range map[bool]string{false: shard.GetLeader(), true: c.configs[asked].Name} {
			log := must(admin.ReadLog(c.ctx, &sharddpb.ReadLogRequest{Shard: shard.GetId(), Local: local}))(t)
			if log.GetNode() != want || len(log.GetEntries()) == 0 {
				t.Errorf("the log with local=%v is %v, want entries from %s", local, log, want)
			}
		}
		must(admin.ReadLog(c.ctx, &sharddpb.ReadLogRequest{Shard: shard.GetId(), Limit: 1000}))(t)
		_, err := admin.ReadLog(c.ctx, &sharddpb.ReadLogRequest{Shard: shard.GetId(), Limit: 1001})
		wantCode(t, err, refusal.Invalid)
		_, err = admin.ListReplicas(c.ctx, &sharddpb.ListReplicasRequest{Shard: 999})
		wantCode(t, err, refusal.NotFound)
	})

	t.Run("a lost reply to a change is uncertain", func(t *testing.T) {
		must(admin.CreateSpace(c.ctx, &sharddpb.CreateSpaceRequest{Name: "passed"}))(t)
		c.faults[asked].Set(c.nodes[index(leaders[1])].Address(), inject.Link{Cut: true})
		_, err := admin.CreateSpace(c.ctx, &sharddpb.CreateSpaceRequest{Name: "lost"})
		wantCode(t, err, refusal.Uncertain)
	})
}

func TestCallIsForwardedByANodeThatLacksTheMachine(t *testing.T) {
	echo := machine.New("echo")
	machine.NewQuery(echo, "say", func(_ *machine.View, n int) (int, error) { return n, nil })
	c := plan(t, 2, echo)
	c.configs[1].Machines = nil
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "echo", Machine: "echo", Replicas: 1})
	if response := must(sharddpb.NewDataClient(c.raw(1)).Call(c.ctx, jsonCall("echo", "k", "say", "7")))(t); response.GetJson() != "7" {
		t.Fatalf("got %v", response)
	}
}

func TestGarbageAndSilenceOnThePortHarmNothing(t *testing.T) {
	c := running(t, 1)
	for _, garbage := range []string{"", "GET / HTTP/1.1\r\nHost: x\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + strings.Repeat("\xff", 4096)} {
		conn := must(net.Dial("tcp", c.nodes[0].Address()))(t)
		defer conn.Close()
		must(conn.Write([]byte(garbage)))(t)
	}
	must(kv.NewStore(c.dial(0).Space("kv")).Put(c.ctx, "k", []byte("v")))(t)
	c.stop(0)
}

func TestClientThatNeverReadsHoldsUpNobodyElse(t *testing.T) {
	c := running(t, 1)
	must(c.store(0).Put(c.ctx, "big", make([]byte, 256<<10)))(t)
	shard := c.shard("kv").GetId()
	stream := must(sharddpb.NewDataClient(c.raw(0)).Stream(c.ctx))(t)
	get := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, "get", "big", []byte("{}"))
	var request sharddpb.StreamRequest
	for id := range uint64(256) {
		request.Parcels = append(request.Parcels, &sharddpb.Parcel{Id: id, Shard: shard, Machine: "kv", Queries: get})
	}
	if err := stream.Send(&request); err != nil {
		t.Fatal(err)
	}
	if receipt := must(stream.Recv())(t).GetReceipts()[0]; len(receipt.GetResults()) < 256<<10 {
		t.Fatalf("the first receipt is %v", receipt)
	}
	store := kv.NewStore(c.dial(0).Space("kv"))
	for range 20 {
		must(store.Incr(c.ctx, "count", 1))(t)
	}
	if entry := must(store.Get(c.ctx, "big"))(t); len(entry.Value) != 256<<10 {
		t.Fatalf("read %d bytes", len(entry.Value))
	}
	c.stop(0)
}
