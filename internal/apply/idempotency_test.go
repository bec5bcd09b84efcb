package apply

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

func TestIdempotencyKeyOutlivesItsKeyAndItsClient(t *testing.T) {
	r, write := newRig(t, true), []action{{Do: "get", Name: "v"}, {Do: "set", Name: "v", Value: "x"}}
	r.once = "order"
	r.want(r.do("k", write...), wire.OK, "false")
	r.want(r.do("k", write...), wire.OK, "false")
	r.want(r.do("k", write[0]), wire.Invalid, "another operation or argument")
	r.want(r.do("another key", write[0]), wire.OK, "false")

	r.once = ""
	r.do("k", action{Do: "clear"})
	r.restart()
	r.client, r.once, r.now = base.ClientID{2}, "order", r.now.Add(base.IdempotencyLife-time.Microsecond)
	r.want(r.do("k", write...), wire.OK, "false")
	r.once = ""
	r.want(r.ask("k", action{Do: "revision"}), wire.OK, "@0 ")

	r.once, r.now = "order", r.now.Add(time.Microsecond)
	r.want(r.do("k", action{Do: "fail"}), wire.Failed, "failed")
}

func TestLapsedIdempotencyRecordsLeaveTheDisk(t *testing.T) {
	r := newRig(t, false)
	r.once = "order"
	r.do("k")
	for _, want := range []bool{true, false} {
		r.restart()
		stored, err := r.db.KeyRecord(wire.IdempotencyRecord, statedb.Key{Space: 2, Position: "k"}, "order")
		must(t, err)
		if found := stored.Time != 0; found != want {
			t.Fatalf("the idempotency record is stored: %v, want %v", found, want)
		}
		r.pass(base.IdempotencyLife)
	}
}

func TestSplitKeepsAnIdempotencyRecordThatWasRenewedSinceItLapsed(t *testing.T) {
	r := newRig(t, false)
	r.once = "daily"
	r.do("right")
	r.restart()
	r.now = r.now.Add(base.IdempotencyLife)
	r.do("right")
	right := r.split(r.entry(raft.EntryStructural), &pb.Split{Epoch: 1, At: []byte("m"), Right: 3})
	r.write(r.Checkpoint(), right.Checkpoint())
	stored, err := r.db.KeyRecord(wire.IdempotencyRecord, statedb.Key{Space: 2, Position: "right"}, "daily")
	must(t, err)
	if stored.Time == 0 {
		t.Error("the idempotency record is gone, so its command would run again")
	}
}

func TestWaitIsUndoneAndNotRemembered(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "v"})
	revision := r.meta.Revision
	r.once = "order"
	for after, want := range map[time.Duration]time.Duration{time.Second: time.Second, -time.Second: 0, 1000 * time.Hour: wire.MaxWait} {
		result := r.do("k", action{Do: "clear"}, tickIn(time.Second), action{Do: "wait", After: after})
		if seen, wait := result.Waited(); result.Status != wire.Waiting || seen != revision || wait != want {
			t.Fatalf("got status %d, revision %d and %v; want a wait at %d for %v", result.Status, seen, wait, revision, want)
		}
	}
	if r.meta.Revision != revision || r.meta.NextTimer != 0 {
		t.Fatal("a command that waited changed the shard")
	}
}

func TestWatchSeesEarlierAndLaterChanges(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "v"}, tickIn(time.Second))
	for seen, want := range map[base.Revision]Watched{0: Changed, r.meta.Revision: Held} {
		got, err := r.Watch(r.db, []byte("k"), seen, nil)
		if must(t, err); got != want {
			t.Fatalf("watching from revision %d gave %d, want %d", seen, got, want)
		}
	}
	r.pass(time.Second)
	if changed := r.changes(); len(changed) != 1 || changed[0].Key != "k" {
		t.Fatalf("the timer's write was reported as %v", changed)
	}
}
