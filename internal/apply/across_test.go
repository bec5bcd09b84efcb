package apply

import (
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// This lets the rig stand in for transactions' clients and for its node's courier. All keys are in its one shard.

const electionTimeout = time.Second

// builtIn runs a built-in command in an entry of its own.
func (r *rig) builtIn(operation, key string, argument []byte) wire.Result {
	r.seq++
	entry, done := r.evaluate(sections(wire.AppendCall(wire.BeginSection(nil, r.client, r.seq), r.seq, r.now, operation, key, argument)))
	r.apply(entry)
	return r.results(done.Answers[0].Results)[0]
}

// dueErrands returns the errands that a new leader makes in its first election timeout.
func (r *rig) dueErrands() []agenda.Errand {
	r.dropAgenda()
	r.Lead(Leading{Term: 2, Clock: agenda.Clock{Now: r.now, Timeout: electionTimeout}})
	must(r.t, r.loadAgenda(r.db))
	r.Lead(Leading{Term: 2, Clock: agenda.Clock{Elapsed: electionTimeout, Now: r.now, Timeout: electionTimeout}})
	errands, err := r.Errands(r.db, nil)
	must(r.t, err)
	return errands.Due
}

// visit calls an errand's keys, and returns the last one's result.
func (r *rig) visit(e agenda.Errand) *pb.ErrandResult {
	result := new(pb.ErrandResult)
	for _, to := range e.To {
		answer := r.builtIn(e.Operation, to.Key, e.Argument)
		r.want(answer, wire.OK, "")
		must(r.t, result.UnmarshalVT(answer.Value))
	}
	return result
}

func (r *rig) report(e agenda.Errand, result *pb.ErrandResult) {
	if e.Then != "" && !result.GetIdle() {
		e.Report.Result = result
		r.want(r.builtIn(e.Then, e.From.Key, wire.Encode(e.Report)), wire.OK, "")
	}
}

// runErrands runs those that are due, and then those that follow from them, for a few rounds.
func (r *rig) runErrands() {
	for range 5 {
		for _, e := range r.dueErrands() {
			r.report(e, r.visit(e))
		}
	}
}

func (r *rig) onlyErrand(operation string) agenda.Errand {
	r.t.Helper()
	due := r.dueErrands()
	if len(due) != 1 || due[0].Operation != operation {
		r.t.Fatalf("the errands are %+v, want one %s", due, operation)
	}
	return due[0]
}

// recordsOf lists the shard's applied records of one kind.
func (r *rig) recordsOf(kind *wire.KeyRecordKind) (records []agenda.Record) {
	must(r.t, r.eachRecord(r.db, kind, func(record agenda.Record) bool {
		if !kind.Lapsed(record.Time, r.meta.Proto()) {
			records = append(records, record)
		}
		return true
	}))
	return records
}

func (r *rig) wantNone(kinds ...*wire.KeyRecordKind) {
	r.t.Helper()
	for _, kind := range kinds {
		if left := r.recordsOf(kind); len(left) > 0 {
			r.t.Fatalf("a %s is left: %q of key %q", kind.Noun, left[0].Name, left[0].Key)
		}
	}
}

func (r *rig) addressOf(key string) *pb.Address {
	return wire.AddressProto(base.Address{Space: r.meta.Space.ID, Key: key})
}

// note adds text to the field "log", which readLog returns.
func note(text string) action { return action{Do: "append", Name: "log", Value: text} }

var readLog = action{Do: "get", Name: "log"}

// wantLog checks what a linearizable read finds in a key's log.
func (r *rig) wantLog(key, text string) {
	r.t.Helper()
	r.want(r.ask(key, readLog), wire.OK, `"`+text+`",`)
}
