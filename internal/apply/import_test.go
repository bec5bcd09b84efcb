package apply

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func rowOf(line uint64, argument []byte) *pb.ImportRows_Row {
	return &pb.ImportRows_Row{Line: line, Hash: xxhash.Sum64(argument), Argument: argument}
}

func doing(line uint64, acts ...action) *pb.ImportRows_Row {
	argument, _ := json.Marshal(acts) // An action always encodes.
	return rowOf(line, argument)
}

func storingLog(line uint64, text string, continues bool) *pb.ImportRows_Row {
	fields := []*sharddpb.Batch_Field{{Name: []byte("log"), Value: []byte(text)}}
	return rowOf(line, wire.Encode(&pb.ImportedKey{Fields: fields, Continues: continues}))
}

// imports sends rows to a key, and checks their outcomes, which want names with spaces between.
func (r *rig) imports(key string, how *pb.ImportRows, want string, rows ...*pb.ImportRows_Row) {
	r.t.Helper()
	how.Rows = rows
	answer, result := r.builtIn(wire.OpImport, key, wire.Encode(how)), new(pb.ImportResult)
	r.want(answer, wire.OK, "")
	must(r.t, result.UnmarshalVT(answer.Value))
	var got []string
	for _, outcome := range result.GetOutcomes() {
		got = append(got, strings.TrimPrefix(outcome.String(), "OUTCOME_"))
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("got %v, want %s", result, want)
	}
}

func TestAnImportThatComesAgainRunsOnlyWhatIsNew(t *testing.T) {
	r, how := newRig(t, false), &pb.ImportRows{Import: 1, Operation: "do"}
	r.imports("a", how, "LOADED LOADED", doing(1, note("1")), doing(4, note("2")))
	r.restart()
	r.pass(1000 * 24 * time.Hour)
	r.restart() // This sweeps what has lapsed.
	r.imports("a", how, "SKIPPED SKIPPED LOADED", doing(1, note("1")), doing(4, note("2")), doing(5, note("3")))
	r.imports("a", how, "FAILED", doing(5, note("moved up")))
	r.imports("a", &pb.ImportRows{Import: 2, Operation: "do"}, "LOADED", doing(1, note("4")))
	r.wantLog("a", "1234")
}

func TestAnImportStopsAtARowThatFails(t *testing.T) {
	r, how, fail := newRig(t, false), &pb.ImportRows{Operation: "do"}, action{Do: "fail"}
	r.imports("a", how, "LOADED FAILED", doing(1, note("1")), doing(2, note("x"), fail), doing(3, note("3")))
	r.imports("a", how, "SKIPPED LOADED LOADED", doing(1, note("1")), doing(2, note("2")), doing(3, note("3")))
	how.KeepGoing = true
	r.imports("a", how, "FAILED FAILED LOADED", doing(4, fail), doing(5, action{Do: "wait", After: time.Hour}), doing(6, note("6")))
	r.wantLog("a", "1236")
}

func TestAnImportNeverTakesARowThatItPassedOverForDone(t *testing.T) {
	r, how, fail := newRig(t, false), &pb.ImportRows{Operation: "do", KeepGoing: true}, action{Do: "fail"}
	r.imports("a", how, "FAILED FAILED", doing(1, fail), doing(2, fail))
	r.imports("a", how, "LOADED FAILED LOADED", doing(1, note("1")), doing(2, fail), doing(3, note("3")))
	r.restart()
	r.imports("a", how, "SKIPPED FAILED SKIPPED", doing(1, note("1")), doing(2, note("2")), doing(3, note("3")))
	r.wantLog("a", "13")

	var rows []*pb.ImportRows_Row
	for line := range uint64(maxPassedOver + 1) {
		rows = append(rows, doing(line+1, fail))
	}
	r.imports("b", how, strings.Repeat("FAILED ", len(rows))+"FAILED", append(rows, doing(maxPassedOver+2, note("late")))...)
	r.wantLog("b", "")
}

func TestAnImportWaitsForALock(t *testing.T) {
	a, how := onTwoKeys(t), &pb.ImportRows{Operation: "do"}
	a.imports("b", how, "", doing(1, note("2")))
	a.tell(wire.OpCommit, done)
	a.runErrands()
	a.imports("b", how, "LOADED", doing(1, note("2")))
	a.wantLog("b", "12")
}

func TestAnImportWritesOverNoKeyUnlessToldTo(t *testing.T) {
	r, how := newRig(t, false), new(pb.ImportRows)
	r.do("a", note("old"), action{Do: "set", Name: "other"})
	r.do("timed", action{Do: "timer", Name: "tick", After: time.Hour})
	r.imports("a", how, "EXISTS EXISTS", storingLog(1, "new", false), storingLog(2, "more", true))
	r.imports("timed", how, "EXISTS", storingLog(3, "new", false))
	r.imports("b", how, "FAILED", storingLog(4, "more", true))
	r.wantLog("a", "old")
	r.imports("a", &pb.ImportRows{Import: 1, Overwrite: true}, "LOADED", storingLog(1, "new", false))
	r.want(r.ask("a", readLog, action{Do: "get", Name: "other"}), wire.OK, `"new",true "",false`)
}

func TestARowInPiecesIsStoredWholeOrNotAtAll(t *testing.T) {
	r, how, whole := newRig(t, false), new(pb.ImportRows), storingLog(1, "in three pieces", false)
	piece := func(from, to int) *pb.ImportRows_Row {
		all := whole.GetArgument()
		return &pb.ImportRows_Row{Line: 1, Hash: whole.GetHash(), Argument: all[from:to], Offset: uint32(from), More: to < len(all)}
	}
	last := piece(10, len(whole.GetArgument()))
	r.imports("a", how, "FAILED", last)
	r.imports("a", how, "STAGED STAGED", piece(0, 5), piece(5, 10))
	r.restart()
	r.wantLog("a", "")
	r.imports("a", how, "STAGED LOADED SKIPPED", piece(0, 5), last, piece(5, 10))
	r.wantLog("a", "in three pieces")
	if mark := r.recordsOf(wire.IdempotencyRecord)[0]; strings.Contains(string(mark.Value), "log") {
		t.Errorf("the mark still holds a piece: %q", mark.Value)
	}
}
