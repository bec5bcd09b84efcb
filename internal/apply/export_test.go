package apply

import (
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/dump"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// exported returns the shard's lines, in a cut that found those transactions committed.
func (r *rig) exported(committed ...[]byte) string {
	r.write(r.Checkpoint())
	view, err := r.db.Export(r.meta.Group)
	must(r.t, err)
	defer func() { must(r.t, view.Close()) }()
	page, err := dump.Page(view, r.machine, &sharddpb.ReadExportRequest{Committed: committed})
	must(r.t, err)
	return string(page.GetLines())
}

func TestAnExportShowsWhatALockWillLeave(t *testing.T) {
	set := func(name, value string) action { return action{Do: "set", Name: name, Value: value} }
	remove := func(name string) action { return action{Do: "delete", Name: name} }
	timer := func(after time.Duration) action { return action{Do: "timer", Name: "tick", After: after} }
	for _, ending := range []string{wire.OpCommit, wire.OpAbort} {
		r := newRig(t, true)
		for _, key := range []string{"merged", "cleared", "emptied", "read"} {
			r.do(key, set("b", "old"), set("d", "old"), timer(time.Hour))
		}
		before, a := r.exported(), r.attempt(5)
		a.call("merged", set("a", "1"), set("c", "1"), remove("d"))
		a.call("merged", set("b", "2"), remove("c"), set("e", ""), timer(2*time.Hour))
		a.call("cleared", set("x", "1"))
		a.call("cleared", action{Do: "clear"}, set("c", "2"))
		a.call("emptied", remove("b"), remove("d"), action{Do: "cancel", Name: "tick"})
		a.call("made", set("a", "1"))
		a.call("read", readLog)
		var committed [][]byte
		if ending == wire.OpCommit {
			committed = append(committed, a.id.Voucher())
		}
		locked := r.exported(committed...)
		a.tell(ending, done)
		r.runErrands()
		r.wantNone(wire.LockRecord)
		if after := r.exported(); locked != after || (after == before) != (ending == wire.OpAbort) {
			t.Errorf("%s: before:\n%sunder the locks:\n%safter:\n%s", ending, before, locked, after)
		}
	}
}

func TestAWaiterCannotExportTheHoldersPendingWrites(t *testing.T) {
	r := newRig(t, true)
	r.do("a", note("committed"))
	before, holder := r.exported(), r.attempt(5)
	holder.id[len(holder.id)-1] = 0x5e // A client draws all of an ID at random.
	holder.call("a", note("pending"))
	told := r.attempt(1).try("a").GetHolder()
	if len(told) == 0 {
		t.Fatal("the older transaction was not told to wait")
	}
	var guess base.TransactionID
	copy(guess[:], told)
	if got := r.exported(told, guess[:], guess.Voucher()); got != before {
		t.Errorf("the export has\n%swant\n%s", got, before)
	}
}

func TestAnInspectionSeesStoredAndUnsavedRecords(t *testing.T) {
	r := newRig(t, false)
	inspect := func(key string) *pb.Inspection {
		section := wire.AppendCall(wire.BeginSection(nil, r.client, 0), 0, 0, wire.OpInspect, key, wire.Encode(&pb.InspectArgument{Limit: 1}))
		answer, err := r.Query(r.db, section, 0)
		must(t, err)
		found := new(pb.Inspection)
		must(t, found.UnmarshalVT(r.results(answer.Results)[0].Value))
		return found
	}
	for i := range maxInspectedRecords {
		if i == maxInspectedRecords/2 {
			r.restart()
		}
		r.once = fmt.Sprint("call", i)
		r.do("a", note("1"), action{Do: "set", Name: "next"})
	}
	r.once = ""
	r.imports("a", &pb.ImportRows{Operation: "do"}, "LOADED", doing(1, sendTo("b")))
	found := inspect("a")
	stored := found.GetStored()
	if len(stored.GetMemos()) != maxInspectedRecords || found.GetAbridged() || len(stored.GetOutbox()) != 1 || string(found.GetNext()) != "next" {
		t.Errorf("found %v", found)
	}
	r.once = "one more"
	r.do("a")
	r.once = ""
	r.attempt(1).call("a", note("2"))
	if found := inspect("a"); !found.GetAbridged() || !found.GetLockWrites() || len(found.GetStored().GetLocks()) != 1 {
		t.Errorf("with a lock and one more idempotency key, found %v", found)
	}
}
