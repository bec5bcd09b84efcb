package shardctl

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// writer is the client of the controller's machine. It has one write out at a time and never
// repeats one: after a failure the leader reads the layout and decides again.
type writer struct {
	client base.ClientID
	seq    base.Seq
	// skew is how far the shard's time was from this node's clock when it last refused a birth.
	skew base.Time
	out  *write
	// next is the earliest time for another write.
	next tick
}

type write struct {
	changes *pb.LayoutChanges
	answers []answer
	receipt *sharddpb.Receipt
}

func (w *writer) ready(now tick) bool { return w.out == nil && now >= w.next }

func (c *Controller) startWrite(d *draft) {
	w := &c.writer
	out := &write{changes: d.seal(), answers: d.answers}
	w.out = out
	w.seq++
	section := wire.BeginSection(nil, w.client, w.seq)
	section = wire.AppendCall(section, w.seq, c.now+w.skew, writeCommand, layoutKey, encode(out.changes))
	parcel := &sharddpb.Parcel{Shard: uint64(base.ControllerGroup), Machine: machineName, Commands: section}
	c.host.Submit(parcel, func(receipt *sharddpb.Receipt) { out.receipt, c.dirty = receipt, true })
}

func (c *Controller) finishWrite() {
	out := c.writer.out
	if out == nil || out.receipt == nil {
		return
	}
	c.writer.out = nil
	if refused := c.outcome(out.receipt); refused != nil {
		c.opts.Logger.Debug("the layout was not written", "error", base.Private(refused.Error()))
		c.writer.next, c.feed.stale = c.ticks+1, true
		for _, a := range out.answers {
			a.reply(nil, refused)
		}
		return
	}
	if _, err := c.takePage(out.changes); err != nil {
		panic("shardctl: the controller cannot read its own write: " + err.Error())
	}
	for _, a := range out.answers {
		a.reply(proto.CloneOf(a.op.GetStatus()), nil)
	}
}

// outcome returns nil if the write was made, and otherwise what to tell those who wait for it.
func (c *Controller) outcome(receipt *sharddpb.Receipt) *refusal.Error {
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
		c.writer.skew = result.ShardTime() - c.now
		return refusal.New(refusal.Unavailable, "the clock of the controller's leader is far from the cluster's time; try again")
	case result.Status == wire.Failed:
		_, text := result.Failure()
		return refusal.New(refusal.Unavailable, "the controller could not record the change: %s; try again", text)
	default:
		c.opts.Logger.Error("the controller's machine refused a write", "status", result.Status, "detail", base.Private(result.Value))
		return refusal.New(refusal.Unavailable, "the controller could not record the change: %q", result.Value)
	}
}
