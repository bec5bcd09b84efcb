package shardctl

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// writer is the client of the controller's machine. It has one write out at a time and never
// repeats one: after a failure the leader reads the layout and decides again.
type writer struct {
	host   transport
	logger *slog.Logger

	client base.ClientID
	seq    base.Seq
	// skew is how far the shard's time was from this node's clock when it last refused a birth.
	skew base.Time
	out  *write
	// next is the earliest time for another write.
	next observe.Tick
}

type write struct {
	changes *pb.LayoutChanges
	answers []answer
	receipt *sharddpb.Receipt
}

func (w *writer) ready(now observe.Tick) bool { return w.out == nil && now >= w.next }

func newWriter(host transport, logger *slog.Logger, random *rand.Rand) writer {
	w := writer{host: host, logger: logger}
	binary.LittleEndian.PutUint64(w.client[:8], random.Uint64())
	binary.LittleEndian.PutUint64(w.client[8:], random.Uint64())
	return w
}

func (w *writer) answered() bool { return w.out != nil && w.out.receipt != nil }

// start submits a draft, unless it is empty. The writer must be ready.
func (w *writer) start(d *layout.Draft, answers []answer) {
	if d.Empty() {
		return
	}
	if w.out != nil {
		panic(fmt.Sprintf("shardctl: a write began while the one to version %d was out", w.out.changes.GetVersion()))
	}
	out := &write{changes: d.Seal(), answers: answers}
	w.out = out
	w.seq++
	section := layout.AppendWrite(wire.BeginSection(nil, w.client, w.seq), w.seq, d.Now+w.skew, out.changes)
	parcel := &sharddpb.Parcel{Shard: uint64(base.ControllerGroup), Machine: layout.MachineName, Commands: section}
	w.host.Submit(parcel, func(receipt *sharddpb.Receipt) { out.receipt = receipt })
}

// finish returns the write that has been answered and, unless it was made, what to tell those who wait for it.
func (w *writer) finish(now base.Time, ticks observe.Tick) (*write, *refusal.Error) {
	out, refused := w.out, w.outcome(w.out.receipt, now)
	w.out = nil
	if refused != nil {
		w.logger.Debug("the layout was not written", "error", base.Private(refused.Error()))
		w.next = ticks + 1
	}
	return out, refused
}

// outcome returns nil if the write was made, and otherwise why it may not have been.
func (w *writer) outcome(receipt *sharddpb.Receipt, now base.Time) *refusal.Error {
	if refused := receipt.GetRefusal(); refused != nil {
		code := refused.GetCode()
		if code != refusal.Uncertain && code != refusal.DiskFull {
			code = refusal.Unavailable
		}
		return refusal.New(code, "the controller could not record the change: %s", refused.GetMessage())
	}
	result, _, err := wire.NextResult(receipt.GetResults())
	switch {
	case err != nil || result.Status == wire.Again:
		return refusal.New(refusal.Uncertain, "the controller did not learn whether the change was recorded")
	case result.Status == wire.OK:
		return nil
	case result.Status == wire.BadBirth:
		w.skew = result.ShardTime() - now
		return refusal.New(refusal.Unavailable, "the clock of the controller's leader is far from the cluster's "+
			"time; try again")
	case result.Status == wire.Failed:
		_, text := result.Failure()
		return refusal.New(refusal.Unavailable, "the controller could not record the change: %s; try again", text)
	default:
		w.logger.Error("the controller's machine refused a write",
			"status", result.Status, "detail", base.Private(result.Value))
		return refusal.New(refusal.Unavailable, "the controller could not record the change: %q", result.Value)
	}
}
