package node

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const blobBytes = 1 << 20

// blobs is an FSM whose images are in the order of a map. A command adds Count blobs.
type blobs struct {
	byNumber map[uint32][]byte
	// largest is the most bytes that any instance has restored.
	largest *atomic.Int64
}

type growth struct {
	Count int
	Pad   []byte
}

func (b *blobs) Apply(_ machine.Entry, g growth) (int, error) {
	for range g.Count {
		b.byNumber[uint32(len(b.byNumber))] = bytes.Repeat([]byte{byte(len(b.byNumber))}, blobBytes)
	}
	return len(b.byNumber), nil
}

func (b *blobs) Query(string, struct{}) (sum uint32, _ error) {
	for number := range uint32(len(b.byNumber)) {
		sum = crc32.Update(sum, crc32.IEEETable, b.byNumber[number])
	}
	return sum, nil
}

func (b *blobs) Snapshot(w io.Writer) error {
	for number, blob := range b.byNumber {
		if _, err := w.Write(append(binary.BigEndian.AppendUint32(nil, number), blob...)); err != nil {
			return err
		}
	}
	return nil
}

func (b *blobs) Restore(r io.Reader) error {
	for {
		record := make([]byte, 4+blobBytes)
		if _, err := io.ReadFull(r, record); errors.Is(err, io.EOF) {
			b.largest.Store(max(b.largest.Load(), int64(len(b.byNumber)*blobBytes)))
			return nil
		} else if err != nil {
			return err
		}
		b.byNumber[binary.BigEndian.Uint32(record)] = record[4:]
	}
}

func TestFSMLargerThanAWriteMovesRestartsAndIsBackedUp(t *testing.T) {
	var largest atomic.Int64
	f := machine.NewFSM("blobs", func() *blobs { return &blobs{map[uint32][]byte{}, &largest} })
	c := plan(t, 3, f.Machine)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "blobs", Machine: "blobs", Hash: 2, Replicas: 2})
	shards := must(c.admin().Shards(c.ctx, &sharddpb.ListShardsRequest{Space: "blobs", Key: []byte("k")}))(t)
	shard, space := shards[0].GetId(), c.dial(0).Space("blobs")
	c.finish(c.admin().Move(c.ctx, &sharddpb.MoveRequest{Shard: shard, Replicas: []string{"n1", "n2"}}))

	// The padding makes the journal long enough for an image, and the last command stays in it.
	for range 2 {
		must(f.Apply.Call(c.ctx, space, "k", growth{Count: 9, Pad: make([]byte, 2<<20)}))(t)
	}
	if got := must(sharddpb.NewDataClient(c.raw(2)).Call(c.ctx, jsonCall("blobs", "k", "apply", `{"Count": 1}`)))(t); got.GetJson() != "19" {
		t.Fatalf("a call in JSON gave %v", got)
	}
	want := must(f.Query.Call(c.ctx, space, "k", struct{}{}))(t)
	same := func(when, name string) {
		t.Helper()
		if got := must(f.Query.Call(c.ctx, c.dial(0).Space(name), "k", struct{}{}))(t); got != want {
			t.Fatalf("%s, the state's checksum is %x, not %x", when, got, want)
		}
	}
	if result := must(c.admin().Verify(c.ctx, &sharddpb.VerifyRequest{Shard: shard}, nil))(t); verdicts(result) != "n1 same, n2 same" {
		t.Fatalf("replicas with images of their own: %v", result)
	}

	_, err := c.admin().Split(c.ctx, &sharddpb.SplitRequest{Shard: shard})
	wantError(t, err, fmt.Sprintf("shard %d cannot be split", shard), `"blobs" is an FSM`)
	_, err = c.admin().Merge(c.ctx, &sharddpb.MergeRequest{Shard: c.shard("blobs").GetId()})
	wantError(t, err, "cannot be merged", "FSM")
	_, err = c.admin().SetSpace(c.ctx, &sharddpb.SetSpaceRequest{Name: "blobs", SplitBytes: new(uint64(1 << 30))})
	wantError(t, err, "never split or merged")

	c.finish(c.admin().Move(c.ctx, &sharddpb.MoveRequest{Shard: shard, Replicas: []string{"n2", "n3"}}))
	c.finish(c.admin().Transfer(c.ctx, &sharddpb.TransferRequest{Shard: shard, To: "n3"}))
	// Any replica may serve a read, and one makes its instance only when a call needs it.
	newcomer := must(client.Dial(c.ctx, client.Config{Endpoints: c.configs[2].Join, Node: "n3"}))(t)
	defer newcomer.Close()
	if got := must(f.Query.Call(c.ctx, newcomer.Space("blobs"), "k", struct{}{}))(t); got != want {
		t.Fatalf("after a move, the state's checksum is %x, not %x", got, want)
	}
	if largest.Load() <= base.MaxWriteBytes {
		t.Fatalf("the largest image that was restored has only %d bytes", largest.Load())
	}
	for i := range c.nodes {
		c.kill(i)
	}
	c.timeout(briskTimeout).startAll()
	same("after a crash", "blobs")

	dir := t.TempDir()
	must(c.admin().Backup(c.ctx, dir, client.BackupOptions{}))(t)
	c.awaitFull()
	must(c.admin().Restore(c.ctx, dir, client.RestoreOptions{Space: "blobs", As: "copy", Replicas: 1}))(t)
	same("in a restored space", "copy")
	if count := must(f.Apply.Call(c.ctx, c.dial(0).Space("copy"), "k", growth{Count: 1}))(t); count != 20 {
		t.Errorf("the restored space has %d blobs", count)
	}
	_, err = c.admin().Split(c.ctx, &sharddpb.SplitRequest{Shard: c.shard("copy").GetId()})
	wantError(t, err, "is an FSM")
}
