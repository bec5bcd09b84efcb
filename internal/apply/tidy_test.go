package apply

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// One replica holds everything in memory. The other sheds, restarts and lags with its checkpoints at random.
func TestWhatIsInMemoryChangesNoOutcome(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithScant(t, seed) })
	}
}

func compareWithScant(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	ample, scant := newRig(t, seed%2 == 0), newRig(t, seed%2 == 0)
	if seed%3 == 0 {
		ample.meta.Format, scant.meta.Format = base.ClusterV1, base.ClusterV1
	}
	type attempt struct {
		client base.ClientID
		command
	}
	var sent []attempt
	var saving *Checkpoint
	for step := range 400 {
		key := fmt.Sprint("k", random.IntN(30))
		acts := []action{
			{Do: "timer", Name: "tick", After: time.Duration(random.IntN(20)) * time.Second}, {Do: "cancel", Name: "tick"},
			{Do: "clear"}, {Do: "fail"}, {Do: "get", Name: "ticks"},
		}
		next := attempt{base.ClientID{byte(random.IntN(40))}, ample.command(key, acts[max(0, random.IntN(8)-3)], action{Do: "revision"})}
		sent = append(sent, next)
		if random.IntN(3) == 0 {
			next = sent[random.IntN(len(sent))]
		}
		lowWater := next.seq - min(next.seq, base.Seq(random.IntN(100)))
		ample.now = ample.now.Add(time.Duration(random.IntN(3)) * 400 * time.Millisecond)
		ample.client, scant.client, scant.now = next.client, next.client, ample.now

		shed := random.IntN(3) == 0
		must(t, scant.Tidy(scant.db, Tidying{ShedRecords: shed, ShedTimers: shed, TimerBytes: 2 * timerMemory}))
		want, got := ample.send(lowWater, next.command), scant.send(lowWater, next.command)
		if fmt.Sprint(got) != fmt.Sprint(want) || !reflect.DeepEqual(scant.meta, ample.meta) || scant.records.bytes != ample.records.bytes {
			t.Fatalf("step %d: got %v with %d bytes of records in\n%+v\nwant %v with %d in\n%+v",
				step, got, scant.records.bytes, scant.meta, want, ample.records.bytes, ample.meta)
		}
		switch roll := random.IntN(10); {
		case saving == nil && roll < 4:
			saving = scant.Checkpoint()
		case saving != nil && roll < 4:
			scant.write(saving)
			scant.Saved()
			saving = nil
		case saving == nil && roll == 4:
			scant.restartLazily()
		}
	}
}

// restartLazily is restart as a node does it, which reads no reply record.
func (r *rig) restartLazily() {
	r.write(r.Checkpoint())
	r.Shard = New(r.meta, r.machine)
	r.RecordsAreStored()
}

func TestAbsentRecordsMoveTheHorizonAsThoseInMemoryDo(t *testing.T) {
	ample, scant := newRig(t, false), newRig(t, false)
	for i := range maxRecordsBytes/maxErrorBytes/100 + 20 {
		for _, r := range []*rig{ample, scant} {
			r.client, r.now = base.ClientID{byte(i)}, r.now.Add(time.Millisecond)
			// An error counts as the largest, and takes next to nothing.
			var commands []command
			for range 100 {
				commands = append(commands, r.command("k", action{Do: "fail"}))
			}
			r.want(r.send(0, commands...)[0], wire.Failed, "failed")
		}
		if scant.meta.Horizon != ample.meta.Horizon {
			t.Fatalf("after client %d the horizon is %d, want %d", i, scant.meta.Horizon, ample.meta.Horizon)
		}
		if i%10 == 0 {
			scant.restartLazily()
		}
	}
	if ample.meta.Horizon < start {
		t.Error("the records never passed their bound")
	}
}

func TestAReleaseChangesNothingUnderTheFirstFormat(t *testing.T) {
	for format, want := range map[base.ClusterVersion]wire.Status{base.ClusterV1: wire.OK, base.ClusterV2: wire.Forgotten} {
		for _, everywhere := range []bool{false, true} {
			r := newRig(t, false)
			r.meta.Format, r.everywhere = format, everywhere
			c := r.command("k", action{Do: "return", Bytes: 1000})
			r.send(c.seq, c)
			r.restartLazily()
			r.send(c.seq + 1)
			r.want(r.send(c.seq, c)[0], want, "")
		}
	}
}
