package apply

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// An import's rows may come any number of times, and at any time. These rules have each take effect once, in order for
// its key:
//
//   - A node sends a key's rows only when all its earlier ones have been answered.
//   - The key runs only those above its mark for that import, and raises the mark in the same entry.
//   - The mark lists the rows that failed and were passed over, so that a repeat does not take them for done.
//   - The mark never lapses, since an import may be run again after any time.

// importMarkPrefix starts the name of an import's mark, which is an idempotency record. No other's name can begin so,
// since an idempotency key is UTF-8.
const importMarkPrefix = "\xff"

// maxCauseBytes bounds what is said of a row that failed, since every row of a call may.
const maxCauseBytes = 512

// maxPassedOver bounds the failed rows that a mark lists.
const maxPassedOver = 1024

// importer runs one call of wire.OpImport.
type importer struct {
	*tx
	rows pb.ImportRows
	// op is nil if the rows are lines of an export.
	op     *definition.Operation
	mark   pb.ImportMark
	marked bool
	result pb.ImportResult
}

// importRows runs rows on the key that t has begun, as far as it can.
func (t *tx) importRows(argument []byte) wire.Result {
	in := &importer{tx: t}
	if in.rows.UnmarshalVT(argument) != nil {
		return invalid("the argument of %s does not decode", wire.OpImport)
	}
	if name := in.rows.GetOperation(); name != "" {
		in.op = t.shard.machine.Operation([]byte(name))
		if in.op == nil || in.op.Query || in.op.Since > t.meta().Version {
			return invalid("%s", t.whyCannotRun(in.op, name))
		}
	}
	name := binary.BigEndian.AppendUint64([]byte(importMarkPrefix), in.rows.GetImport())
	id := cache.KeyRecordID{Kind: wire.IdempotencyRecord, Key: string(t.key), Name: string(name)}
	if in.mark.UnmarshalVT(t.keyRecord(id).Value) != nil {
		return invalid("the key's mark for this import does not decode: give the import another ID")
	}
	obstacle := in.takeAll()
	if in.marked {
		t.putKeyRecord(id, cache.KeyRecord{Time: wire.Forever, Value: wire.Encode(&in.mark)})
	}
	if obstacle.LackedRoom() && len(in.result.GetOutcomes()) == 0 {
		return obstacle
	}
	return wire.Result{Value: wire.Encode(&in.result)}
}

// takeAll takes rows until one fails or must wait. It returns the result of the one that must.
func (in *importer) takeAll() (obstacle wire.Result) {
	for _, row := range in.rows.GetRows() {
		if in.fault != nil || !in.fireKeyTimers() {
			break
		}
		in.begin(in.key)
		outcome, result := in.take(row)
		if outcome == pb.ImportResult_OUTCOME_UNSPECIFIED {
			return result
		}
		in.result.Outcomes, in.evaluation.begun = append(in.result.Outcomes, outcome), true
		if outcome != pb.ImportResult_OUTCOME_FAILED {
			continue
		}
		in.result.Causes = append(in.result.Causes, fmt.Sprintf("%.*s", maxCauseBytes, describeFailure(in.failureOf(result))))
		if !in.rows.GetKeepGoing() {
			break
		}
		if line := row.GetLine(); line > in.mark.GetLine() && !in.passedOver(line) && len(in.mark.GetPassedOver()) < maxPassedOver {
			in.mark.PassedOver, in.marked = append(in.mark.PassedOver, line), true
		}
	}
	return wire.Result{}
}

func (in *importer) passedOver(line uint64) bool {
	return slices.Contains(in.mark.GetPassedOver(), line)
}

// take returns no outcome for a row that must wait.
func (in *importer) take(row *pb.ImportRows_Row) (pb.ImportResult_Outcome, wire.Result) {
	switch {
	case row.GetLine() == in.mark.GetLine() && row.GetHash() != in.mark.GetHash():
		return pb.ImportResult_OUTCOME_FAILED, invalid("another line of this number was loaded under this ID: " +
			"give a new file a new ID, and when you mend a file, move none of its lines")
	case row.GetLine() < in.mark.GetLine() && in.passedOver(row.GetLine()):
		return pb.ImportResult_OUTCOME_FAILED, invalid("it failed before, and later lines of its key have been loaded: load it under another ID")
	case row.GetLine() <= in.mark.GetLine():
		return pb.ImportResult_OUTCOME_SKIPPED, wire.Result{}
	case len(in.mark.GetPassedOver()) == maxPassedOver && !in.passedOver(row.GetLine()):
		return pb.ImportResult_OUTCOME_FAILED, invalid("%d earlier lines of its key have failed, so it takes no more under this ID", maxPassedOver)
	case in.lockedOut(false):
		in.result.Held = "a transaction has locked its key"
		return pb.ImportResult_OUTCOME_UNSPECIFIED, wire.Result{}
	}
	argument, whole := in.assemble(row)
	switch {
	case !whole:
		return pb.ImportResult_OUTCOME_FAILED, invalid("another import with this ID is under way")
	case row.GetMore():
		in.stage(row, argument)
		return pb.ImportResult_OUTCOME_STAGED, wire.Result{}
	}
	outcome, result := in.runRow(argument)
	if outcome == pb.ImportResult_OUTCOME_LOADED {
		in.mark.Line, in.mark.Hash, in.marked = row.GetLine(), row.GetHash(), true
		in.mark.PassedOver = slices.DeleteFunc(in.mark.PassedOver, func(line uint64) bool { return line == row.GetLine() })
	}
	if outcome != pb.ImportResult_OUTCOME_UNSPECIFIED && row.GetOffset() > 0 {
		in.mark.Staged, in.mark.StagedHash, in.marked = nil, 0, true
	}
	return outcome, result
}

// assemble returns a row's argument up to the end of this piece. It reports false if an earlier piece is missing.
func (in *importer) assemble(row *pb.ImportRows_Row) ([]byte, bool) {
	offset := int(row.GetOffset())
	if offset == 0 {
		return row.GetArgument(), true
	}
	if in.mark.GetStagedHash() != row.GetHash() || len(in.mark.GetStaged()) < offset {
		return nil, false
	}
	return append(in.mark.GetStaged()[:offset:offset], row.GetArgument()...), true
}

// stage keeps the start of a row's argument, unless this piece has come late and more is kept already.
func (in *importer) stage(row *pb.ImportRows_Row, start []byte) {
	if in.mark.GetStagedHash() != row.GetHash() || len(in.mark.GetStaged()) < len(start) {
		in.mark.Staged, in.mark.StagedHash, in.marked = start, row.GetHash(), true
	}
}

func (in *importer) runRow(argument []byte) (pb.ImportResult_Outcome, wire.Result) {
	op := in.op
	if op == nil {
		key := new(pb.ImportedKey)
		if key.UnmarshalVT(argument) != nil {
			return pb.ImportResult_OUTCOME_FAILED, invalid("the row does not decode")
		}
		// A line that continues a key may add only to what this import has begun.
		exists := in.seenRevision() != 0 || len(in.keyTimers()) > 0
		switch {
		case key.GetContinues() && in.mark.GetLine() == 0 && !exists:
			return pb.ImportResult_OUTCOME_FAILED, invalid("it continues a key whose first line has not been loaded")
		case key.GetContinues() && in.mark.GetLine() == 0, !key.GetContinues() && exists && !in.rows.GetOverwrite():
			return pb.ImportResult_OUTCOME_EXISTS, wire.Result{}
		}
		op = storeCommand(key, exists && !key.GetContinues())
	}
	result := in.runCommand(op, &wire.Call{Argument: argument})
	switch {
	case result.Status == wire.OK:
		return pb.ImportResult_OUTCOME_LOADED, result
	case result.Status == wire.Again:
		in.result.Held = string(result.Value)
		return pb.ImportResult_OUTCOME_UNSPECIFIED, result
	case result.Status != wire.Waiting:
		return pb.ImportResult_OUTCOME_FAILED, result
	case in.mail.obstacle != "":
		in.result.Held = "its handler cannot send: " + in.mail.obstacle
		return pb.ImportResult_OUTCOME_UNSPECIFIED, result
	default:
		return pb.ImportResult_OUTCOME_FAILED, invalid("its handler chose to wait, which it cannot do in an import")
	}
}

// storeCommand returns the command that stores a line of an export.
func storeCommand(key *pb.ImportedKey, replace bool) *definition.Operation {
	return &definition.Operation{Name: wire.OpImport, Run: func(store definition.Store, _ []byte) wire.Result {
		if replace {
			store.DeleteKey()
		}
		for _, f := range key.GetFields() {
			store.Set(string(f.GetName()), f.GetValue())
		}
		for _, timer := range key.GetTimers() {
			store.SetTimer(string(timer.GetName()), base.Time(timer.GetTime()))
		}
		return wire.Result{}
	}}
}
