package apply

import (
	"bytes"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// floodWithFastClients has twenty clients whose clocks are almost a reply's life ahead each get a large
// result, which is more than a shard's reply records may hold.
func (r *rig) floodWithFastClients() {
	for i := range 20 {
		r.client = base.ClientID{2, byte(i)}
		c := r.command("big", action{Do: "return", Bytes: 4_000_000})
		c.birth = r.now.Add(replyLife*9/10 + time.Duration(i)*time.Millisecond)
		r.want(r.send(c.seq, c)[0], wire.OK, "")
	}
	r.client = base.ClientID{1}
}

func TestFastClientsDoNotMoveAShardsTime(t *testing.T) {
	for name, everywhere := range map[string]bool{"in deltas": false, "in logged commands": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, false)
			r.everywhere = everywhere
			r.do("k", action{Do: "timer", Name: "tick", After: time.Second})
			r.floodWithFastClients()
			if r.meta.Time != start {
				t.Fatalf("the shard's time moved by %v", r.meta.Time.Sub(start))
			}
			r.want(r.ask("k", action{Do: "get", Name: "ticks"}), wire.OK, "false")

			// The horizon has passed a client with a good clock, which is told a birth that will do.
			c := r.command("k")
			refused := r.send(c.seq, c)[0]
			r.want(refused, wire.BadBirth, "")
			c.birth = refused.ShardTime()
			r.want(r.send(c.seq, c)[0], wire.OK, "")
		})
	}
}

func TestFirstFormatStillLetsTheHorizonMoveTheTime(t *testing.T) {
	r := newRig(t, false)
	r.meta.Format = base.ClusterV1
	r.floodWithFastClients()
	if r.meta.Time == start || r.meta.Time != r.meta.Horizon {
		t.Fatalf("the time is %d and the horizon %d, where the first release has them equal", r.meta.Time, r.meta.Horizon)
	}
	if state := r.meta.Proto(); state.GetFormat() != 0 || state.GetAhead() != 0 {
		t.Fatalf("the first release would refuse %v", state)
	}
}

func TestEntryWithNoStampRunsOnlyWhatNeedsNoTime(t *testing.T) {
	r := newRig(t, false)
	r.do("timed", action{Do: "timer", Name: "tick", After: time.Second})
	unstamped := func(key string, acts ...action) wire.Result {
		c := r.command(key, acts...)
		entry := r.entry(raft.EntryCommands)
		entry.Data = wire.Commands{Head: wire.Head{Format: base.ClusterV2}, Sections: [][]byte{r.section("do", c.seq, c)}}.Encode()
		outcome, err := r.Apply(r.db, []raft.Entry{entry}, 1)
		must(t, err)
		return r.results(outcome.Answers[0].Sections[0].Results)[0]
	}
	write := action{Do: "set", Name: "v", Value: "x"}
	r.want(unstamped("plain", write), wire.OK, "")
	r.want(unstamped("timed", write), wire.Invalid, "needs the time")
	r.want(unstamped("new", write, action{Do: "timer", Name: "tick"}), wire.Invalid, "needs the time")
	r.want(r.ask("new", action{Do: "revision"}), wire.OK, "@0 ")
	r.once = "order"
	r.want(unstamped("new", write), wire.Invalid, "needs the time")
	r.want(r.do("new", write), wire.OK, "")
}

// sendJSON applies a command whose argument is exactly this text.
func (r *rig) sendJSON(argument string) wire.Result {
	r.seq++
	section := wire.AppendIdempotentCall(wire.BeginSection(nil, r.client, r.seq), r.seq, r.now, "do", "k", []byte(argument), r.once)
	outcome, err := r.Apply(r.db, []raft.Entry{r.entry(raft.EntryCommands, section)}, 1)
	must(r.t, err)
	return r.results(outcome.Answers[0].Sections[0].Results)[0]
}

const chargeJSON = `[{"Do":"revision"},{"Do":"set","Name":"v","Value":"<x>"}]`

func TestEqualJSONIsTheSameRequest(t *testing.T) {
	r := newRig(t, false)
	r.once = "order"
	r.want(r.sendJSON(chargeJSON), wire.OK, "@0 ")
	r.want(r.sendJSON(` [{"Do": "revision"}, {"Value": "\u003cx>", "Name": "v", "Do": "set"}]`), wire.OK, "@0 ")
	for _, other := range []string{
		`[{"Do":"set","Name":"v","Value":"<x>"},{"Do":"revision"}]`,
		`[{"Do":"revision"},{"Do":"set","Name":"v","Value":"<y>"}]`,
		`[{"Do":"revision"},{"Do":"set","Value":"v","Name":"<x>"}]`,
		chargeJSON + "]",
	} {
		refused := r.sendJSON(other)
		r.want(refused, wire.Invalid, "that call took effect")
		if bytes.Contains(refused.Value, []byte("new one")) {
			t.Errorf("following this advice would charge twice: %s", refused.Value)
		}
	}
}

func TestNewIdempotencyKeyIsAdvisedAfterACallThatChangedNothing(t *testing.T) {
	r := newRig(t, false)
	r.once = "order"
	r.want(r.do("k", action{Do: "fail"}), wire.Failed, "failed")
	r.want(r.sendJSON(chargeJSON), wire.Invalid, "use a new one")
}

func TestFirstFormatReplaysWhatTheSecondRecorded(t *testing.T) {
	r := newRig(t, false)
	r.once = "order"
	r.want(r.sendJSON(chargeJSON), wire.OK, "@0 ")
	r.restart()
	r.meta.Format = base.ClusterV1 // This is what a restore into an older cluster comes to.
	r.want(r.sendJSON(chargeJSON), wire.OK, "@0 ")
}

func TestIdempotencyKeyOutlivesARiseOfTheFormat(t *testing.T) {
	r := newRig(t, false)
	r.meta.Format, r.once = base.ClusterV1, "order"
	r.want(r.sendJSON(chargeJSON), wire.OK, "@0 ")
	r.upgrade(&pb.Upgrade{Format: uint32(base.ClusterV2)})
	r.restart()
	if r.meta.Format != base.ClusterV2 {
		t.Fatalf("the format is %d", r.meta.Format)
	}
	r.want(r.sendJSON(chargeJSON), wire.OK, "@0 ")
}
