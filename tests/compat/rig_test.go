package compat

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/codec"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	nodeName = "n1"
	// patience is how long a test waits for anything, on a machine that may be very busy.
	patience = 2 * time.Minute
)

// set is a directory of fixtures that one build wrote.
type set string

// current is the set that this build writes. It must read all the others too.
const current set = "testdata/2"

func (s set) path(name string) string { return filepath.Join(string(s), name) }

// copy returns a copy of one of the set's directories, for the test to change.
func (s set) copy(t *testing.T, name string) string {
	dir := filepath.Join(t.TempDir(), name)
	check(t, os.CopyFS(dir, os.DirFS(s.path(name))))
	return dir
}

func (s set) text(t *testing.T, name string) string {
	return string(must(os.ReadFile(s.path(name)))(t))
}

// wantText compares what this build makes with one of the set's files.
func (s set) wantText(t *testing.T, name, got string) {
	t.Helper()
	have, want := strings.Split(got, "\n"), strings.Split(s.text(t, name), "\n")
	for i := range min(len(have), len(want)) {
		if have[i] != want[i] {
			t.Fatalf("a format has changed: see docs/formats.md\n%s:%d has\n%s\nand this build makes\n%s", s.path(name), i+1, want[i], have[i])
		}
	}
	if len(have) != len(want) {
		t.Fatalf("%s has %d lines, and this build makes %d", s.path(name), len(want), len(have))
	}
}

func eachSet(t *testing.T, test func(*testing.T, set)) {
	t.Parallel()
	dirs := must(filepath.Glob("testdata/[0-9]*"))(t)
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, set(dir)) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}

// files returns all that is below dir, by path. A directory has no contents.
func files(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if all[path] = ""; err == nil && !entry.IsDir() {
			all[path] = string(must(os.ReadFile(path))(t))
		}
		return err
	}))
	return all
}

// withDisk opens a data directory that no node is using.
func withDisk(t *testing.T, dir string, use func(*disk.Disk, []disk.Replica)) {
	d := must(disk.Open(disk.Options{Dir: dir, Name: nodeName, NewID: 1}))(t)
	defer func() { check(t, d.Close()) }()
	use(d, must(d.Load())(t).Replicas)
}

// holder returns the replica that holds a key.
func holder(t *testing.T, replicas []disk.Replica, space, key string) (disk.Replica, base.Descriptor) {
	for _, r := range replicas {
		if d := wire.DescriptorOf(r.State.GetShard()); d.Space.Name == space && d.Span.Contains(d.Space.Position(key)) {
			return r, d
		}
	}
	t.Fatalf("no replica holds key %q of space %q", key, space)
	panic("unreachable")
}

// logBook keeps what a node logs.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// server is a node, on a free port, whose clock the test has set.
type server struct {
	*node.Node
	t      *testing.T
	ctx    context.Context
	faults *inject.Faults
	log    *logBook
}

func config(dir string, join ...string) node.Config {
	return node.Config{
		Name: nodeName, Data: dir, Listen: "127.0.0.1:0", Join: join, Machines: []*machine.Machine{shelf, diary.Machine},
		ElectionTimeout: 500 * time.Millisecond, HeartbeatInterval: 25 * time.Millisecond,
	}
}

func start(t *testing.T, config node.Config, now time.Time) *server {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &server{t: t, ctx: ctx, faults: new(inject.Faults), log: new(logBook)}
	config.Logger = slog.New(slog.NewTextHandler(s.log, nil))
	s.Node = must(node.Start(inject.WithClockOffset(inject.WithFaults(ctx, s.faults), time.Until(now)), config))(t)
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			t.Log("\n" + s.log.String())
		}
	})
	return s
}

func (s *server) kill() {
	s.faults.Crash()
	check(s.t, s.Close())
}

// found makes a cluster of the node, in which shards stay as they are put.
func (s *server) found() {
	must(s.admin().Init(s.ctx, client.InitOptions{Nodes: 1}))(s.t)
	must(s.admin().SetBalancer(s.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))(s.t)
}

func (s *server) admin() *client.Admin            { return s.Client().Admin() }
func (s *server) space(name string) *client.Space { return s.Client().Space(name) }

func (s *server) finish(op *sharddpb.Operation, err error) {
	s.t.Helper()
	must(s.admin().Wait(s.ctx, must(op, err)(s.t).GetId(), nil))(s.t)
}

func (s *server) shards(space string) []*sharddpb.ShardStatus {
	return must(s.admin().Shards(s.ctx, &sharddpb.ListShardsRequest{Space: space}))(s.t)
}

// checkpoint stores all that every shard has applied, which a comparison of its replicas begins with.
func (s *server) checkpoint() {
	for _, space := range spaces() {
		for _, shard := range s.shards(space.GetName()) {
			must(s.admin().Verify(s.ctx, &sharddpb.VerifyRequest{Shard: shard.GetId()}, nil))(s.t)
		}
	}
}

func (s *server) eventually(what string, holds func() bool) {
	s.t.Helper()
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-s.ctx.Done():
			s.t.Fatalf("it never came true that %s", what)
		}
	}
}

// dial returns a connection that retries nothing.
func (s *server) dial() *grpc.ClientConn {
	conn := must(grpc.NewClient("passthrough:///"+s.Address(), codec.DialOptions()...))(s.t)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

// attempt is a call of add in the space "ordered", with the marks by which a shard knows its repeats.
type attempt struct {
	client      byte
	seq         base.Seq
	key, amount string
}

// send makes the attempt as a client would, and returns its result or the name of its error.
func (s *server) send(a attempt) string {
	s.t.Helper()
	data := sharddpb.NewDataClient(s.dial())
	stream := must(data.Stream(s.ctx))(s.t)
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{a.client}, 1), a.seq, base.TimeOf(written), "add", a.key, []byte(a.amount))
	var receipt *sharddpb.Receipt
	s.eventually("the shard answers", func() bool {
		located, _ := data.Locate(s.ctx, &sharddpb.LocateRequest{Space: "ordered", At: &sharddpb.LocateRequest_Key{Key: []byte(a.key)}})
		if len(located.GetRoutes()) == 0 {
			return false
		}
		parcel := &sharddpb.Parcel{Id: 1, Shard: located.GetRoutes()[0].GetShard().GetShard(), Machine: shelf.Name(), Commands: section}
		check(s.t, stream.Send(&sharddpb.StreamRequest{Parcels: []*sharddpb.Parcel{parcel}}))
		receipt = must(stream.Recv())(s.t).GetReceipts()[0]
		return receipt.GetRefusal() == nil
	})
	result, _, err := wire.NextResult(receipt.GetResults())
	check(s.t, errors.Join(err, stream.CloseSend()))
	if result.Status == wire.Failed {
		return string(result.FailureName())
	} else if result.Status != wire.OK {
		s.t.Fatalf("%+v ended with status %d", a, result.Status)
	}
	return string(result.Value)
}
