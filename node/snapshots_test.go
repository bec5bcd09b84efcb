package node

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sharddpb "github.com/shardd/shardd/proto"
)

// cutter passes connections on to an address, and cuts each once it has carried limit bytes there.
func cutter(t *testing.T, address string, limit int64) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			out, err := net.Dial("tcp", address)
			if err != nil {
				in.Close()
				continue
			}
			pass := func(to, from net.Conn) {
				_, _ = io.CopyN(to, from, limit)
				to.Close()
				from.Close()
			}
			running.Go(func() { pass(out, in) })
			running.Go(func() { pass(in, out) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// checkpointedShard makes a space with one replica, and a shard in it with values of a mebibyte,
// which only a snapshot can carry.
func (c *cluster) checkpointedShard(keys int) (shard *sharddpb.ShardStatus, values []string) {
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv", Replicas: 1})
	for i := range keys {
		value := make([]byte, 1<<20)
		rand.Read(value)
		values = append(values, string(value))
		must(c.store(index(c.shard("kv").GetLeader())).Put(c.ctx, fmt.Sprint(i), value))(c.t)
	}
	// A split checkpoints both halves, and the right half's log starts after all its data.
	c.finish(c.admin().Split(c.ctx, &sharddpb.SplitRequest{Shard: c.shard("kv").GetId(), At: []byte("!")}))
	return must(c.admin().Shards(c.ctx, &sharddpb.ListShardsRequest{Space: "kv"}))(c.t)[1], values
}

// No connection lasts for half of the shard, so a transfer that started again would never end.
func TestCutSnapshotGoesOnFromWhereItWas(t *testing.T) {
	addresses := freeAddresses(t, 2)
	advertised := []string{cutter(t, addresses[0], 5<<20), cutter(t, addresses[1], 5<<20)}
	c := plan(t, 2)
	for i := range c.configs {
		c.configs[i].Listen, c.configs[i].Advertise, c.configs[i].Join = addresses[i], advertised[i], advertised
	}
	c.startAll()
	c.init()
	shard, values := c.checkpointedShard(12)
	from := index(shard.GetVoters()[0])
	c.finish(c.admin().Move(c.ctx, &sharddpb.MoveRequest{Shard: shard.GetId(), Replicas: []string{c.configs[1-from].Name}}))
	if resumed := strings.Count(c.log.String(), "snapshot resumed"); resumed < 2 {
		t.Errorf("the snapshot was resumed %d times", resumed)
	}
	for i, value := range values {
		c.wantValue(c.store(1-from), fmt.Sprint(i), value)
	}
}

func TestDiskSpaceReturnsAfterAMoveAndADrop(t *testing.T) {
	c := plan(t, 2)
	c.startAll()
	c.init()
	const mebibytes = 12
	shard, _ := c.checkpointedShard(mebibytes)
	from := index(shard.GetVoters()[0])
	holds := func(i int) (bytes int64) {
		// A file that is removed meanwhile counts for nothing.
		_ = filepath.WalkDir(c.configs[i].Data, func(_ string, entry fs.DirEntry, _ error) error {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
			return nil
		})
		return bytes >> 20
	}
	if holds(from) < mebibytes {
		t.Fatalf("the shard takes only %d MiB", holds(from))
	}
	c.finish(c.admin().Move(c.ctx, &sharddpb.MoveRequest{Shard: shard.GetId(), Replicas: []string{c.configs[1-from].Name}}))
	if holds(1-from) < mebibytes {
		t.Fatalf("the moved shard takes only %d MiB", holds(1-from))
	}
	c.finish(c.admin().DropSpace(c.ctx, &sharddpb.DropSpaceRequest{Name: "kv"}))
	c.eventually("both nodes hold under a mebibyte", func() bool { return holds(0) == 0 && holds(1) == 0 })
}
