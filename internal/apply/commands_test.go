package apply

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// swap returns a field's value and replaces it, so a second run would give another result.
func swap(value string) []action { return []action{{Do: "get"}, {Do: "set", Value: value}} }

func TestAFailedHandlerWritesNothing(t *testing.T) {
	set := action{Do: "set", Value: "spoilt"}
	for name, test := range map[string]struct {
		last   action
		status wire.Status
		text   string
	}{
		"error":             {action{Do: "fail"}, wire.Failed, "failed"},
		"panic":             {action{Do: "panic"}, wire.Panicked, "boom"},
		"too many writes":   {action{Do: "set", Bytes: base.MaxWriteBytes}, wire.Invalid, "limit of 16777216"},
		"recovered overrun": {action{Do: "overrun and recover"}, wire.Invalid, "limit of 16777216"},
		"long field":        {action{Do: "set", Name: strings.Repeat("n", base.MaxKeyBytes+1)}, wire.Invalid, "limit of 4096"},
		"large result":      {action{Do: "return", Bytes: base.MaxValueBytes + 1}, wire.Invalid, "limit of 4194304"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, false)
			r.do("k", swap("kept")...)
			r.want(r.do("k", action{Do: "clear"}, set, test.last), test.status, test.text)
			r.want(r.ask("k", action{Do: "get"}), wire.OK, "kept")
		})
	}
}

func TestAQueryCannotWrite(t *testing.T) {
	r := newRig(t, false)
	r.want(r.ask("k", action{Do: "set"}), wire.Invalid, "a query cannot write")
}

func TestARetryGetsTheFirstResult(t *testing.T) {
	r := newRig(t, false)
	first, second := r.command("k", swap("1")...), r.command("k", swap("2")...)
	r.want(r.send(1, second)[0], wire.OK, `"",false`)
	r.restart()
	results := r.send(1, first, second, first)
	r.want(results[0], wire.OK, `"2"`)
	r.want(results[1], wire.OK, `"",false`)
	r.want(results[2], wire.OK, `"2"`)

	r.do("other", swap("x")...)
	r.want(r.send(1, first)[0], wire.Forgotten, "")
	r.want(r.ask("k", action{Do: "get"}), wire.OK, `"1"`)
}

func TestACommandOutsideTheHorizonIsRefused(t *testing.T) {
	r := newRig(t, false)
	old := r.command("k", swap("1")...)
	r.send(1, old)
	r.now = r.now.Add(2 * replyLife)
	r.send(1, command{seq: 9, key: "k", birth: r.now.Add(2 * replyLife)})
	if r.restart(); len(r.records.byClient) != 0 {
		t.Fatal("the record outlived the horizon, or a command from the future made one")
	}
	shardTime := r.now
	r.now = start // the next leader's clock is behind
	if got := r.send(1, old)[0]; got.Status != wire.BadBirth || got.ShardTime() != shardTime {
		t.Errorf("the retry got %+v, want a refusal with the shard's time", got)
	}
}

func TestLargeResultsStayInTheirBudgets(t *testing.T) {
	r := newRig(t, false)
	large := action{Do: "return", Bytes: 3 << 20}
	commands := []command{r.command("k", large), r.command("k", large), r.command("k", append(swap("ran"), large)...)}
	r.want(r.send(1, commands...)[2], wire.Again, "")
	r.want(r.ask("k", action{Do: "get"}), wire.OK, "false")
	r.want(r.send(3, commands[2])[0], wire.OK, "")

	for i := range 2 * maxRecordsBytes / large.Bytes {
		r.client, r.now = base.ClientID{2, byte(i)}, r.now+1
		r.want(r.do("k", large), wire.OK, "")
		if r.records.bytes > maxRecordsBytes {
			t.Fatalf("records hold %d bytes", r.records.bytes)
		}
	}
	r.client = base.ClientID{1}
	r.want(r.send(3, commands[2])[0], wire.BadBirth, "")
}

func TestAnEntryWithAnUnknownCommandIsNotBegun(t *testing.T) {
	r := newRig(t, false)
	entry := r.entry(raft.EntryCommands, r.section("do", 1, r.command("k", swap("1")...)), r.section("newer", 1, r.command("k")))
	outcome, err := r.Apply(r.db, []raft.Entry{entry}, 0)
	must(t, err)
	if !strings.Contains(outcome.Parked, `lacks command "newer"`) || r.meta.Applied.Index != base.InitialIndex {
		t.Errorf("parked with %q at %v", outcome.Parked, r.meta.Applied)
	}
	r.want(r.ask("k", action{Do: "get"}), wire.OK, "false")
}

func TestRepliesSurviveASplitAndAMerge(t *testing.T) {
	left := newRig(t, false)
	before, after := left.command("z", swap("1")...), left.command("z", swap("2")...)
	left.send(1, before)
	right := *left
	right.Shard = left.split(left.entry(raft.EntryStructural), &pb.Split{Epoch: 1, At: []byte("m"), Right: 3})
	left.write(left.Checkpoint(), right.Checkpoint())
	right.restart()
	left.want(left.send(1, before)[0], wire.WrongShard, "")
	right.want(right.send(1, before)[0], wire.OK, "false")
	right.want(right.send(1, after)[0], wire.OK, `"1"`)

	attempt := Attempt{ID: 7, Left: Side{2, 2, 0}, Right: Side{3, 2, base.InitialIndex}}
	left.mergeStep(pb.MergeStep_STEP_BEGIN, attempt)
	right.mergeStep(pb.MergeStep_STEP_FREEZE, attempt)
	right.restart()
	frozen := right.meta
	right.now = right.now.Add(2 * replyLife)
	right.want(right.do("z", swap("3")...), wire.WrongShard, "")
	right.want(right.ask("z"), wire.WrongShard, "")
	if right.meta.Time != frozen.Time || right.meta.Horizon != frozen.Horizon {
		t.Errorf("a frozen shard changed from %+v to %+v", frozen, right.meta)
	}

	left.absorb(right.Shard)
	left.restart()
	results := left.send(1, before, after)
	left.want(results[0], wire.OK, "false")
	left.want(results[1], wire.OK, `"1"`)
	if m := left.meta; m.Span != (base.Span{}) || m.Epoch != 3 || m.Revision != frozen.Revision || m.Takes(pb.MergeStep_STEP_ABORT, attempt) {
		t.Errorf("merged into %+v", m)
	}
}

func TestWordingOfAnErrorDecidesNothing(t *testing.T) {
	charged := map[int]bool{}
	for _, length := range []int{0, 100, base.MaxValueBytes} {
		r := newRig(t, false)
		fail := action{Do: "fail", Bytes: length}
		results := r.send(1, r.command("k", fail), r.command("k", fail), r.command("k"))
		r.want(results[1], wire.Failed, "failed")
		r.want(results[2], wire.OK, "")
		if _, text := results[0].Failure(); len(text) > maxErrorBytes {
			t.Errorf("an error of %d bytes was recorded", len(text))
		}
		charged[r.records.bytes] = true
	}
	if len(charged) != 1 {
		t.Errorf("the records count for different sizes: %v", charged)
	}
}
