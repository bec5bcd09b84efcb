package dump

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/strictjson"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// A call takes rows until it has fullCallBytes. A row over pieceBytes goes in pieces, so no call is over the limit
	// for an argument.
	fullCallBytes = 256 << 10
	pieceBytes    = 3 << 20
	// maxCallRows bounds the handlers that one call runs, and the failures that its result describes.
	maxCallRows = 1024
)

// Load is one request's lines, on their way to their keys. It does no I/O. Its owner makes the calls of one round
// together, gives it their results, and starts the next round until none is left.
type Load struct {
	request *sharddpb.ImportRequest
	id      uint64
	// keys has those with rows that are still to be run.
	keys     []*KeyRows
	response sharddpb.ImportResponse
}

// KeyRows is the rows that one key has left, in the order of their lines.
type KeyRows struct {
	Key  string
	rows []*pb.ImportRows_Row
}

// NewLoad reads a request's lines, up to the first that is unreadable. op is nil if they are an export's.
func NewLoad(m *definition.Machine, op *definition.Operation, request *sharddpb.ImportRequest) *Load {
	l := &Load{request: request}
	l.id = xxhash.Sum64String(fmt.Sprintf("%q %q %t", request.GetId(), request.GetOperation(), request.GetOverwrite()))
	reader, byKey, number := &lineReader{machine: m, op: op}, map[string]*KeyRows{}, request.GetFirstLine()-1
	for line := range bytes.Lines(request.GetLines()) {
		number++
		line = bytes.TrimSpace(strictjson.TrimMark(line))
		if len(line) == 0 {
			continue
		}
		key, argument, err := reader.read(line)
		if err != nil {
			l.response.Unreadable = &sharddpb.ImportResponse_Fault{Line: number, Cause: strings.ToValidUTF8(err.Error(), "\uFFFD")}
			break
		}
		if request.GetDryRun() {
			l.response.Loaded++
			continue
		}
		k := byKey[key]
		if k == nil {
			k = &KeyRows{Key: key}
			byKey[key], l.keys = k, append(l.keys, k)
		}
		k.add(number, argument)
	}
	return l
}

func (k *KeyRows) add(line uint64, argument []byte) {
	hash := xxhash.Sum64(argument)
	for offset, more := 0, true; more; offset += pieceBytes {
		end := min(offset+pieceBytes, len(argument))
		more = end < len(argument)
		k.rows = append(k.rows, &pb.ImportRows_Row{Line: line, Hash: hash, Argument: argument[offset:end], Offset: uint32(offset), More: more})
	}
}

// Line is the first that the key has left.
func (k *KeyRows) Line() uint64 { return k.rows[0].GetLine() }

// Round returns the keys that are to be called next, or none once all is done.
func (l *Load) Round() []*KeyRows {
	l.keys = slices.DeleteFunc(l.keys, func(k *KeyRows) bool { return len(k.rows) == 0 })
	return l.keys
}

// Argument returns that of a key's next call of wire.OpImport.
func (l *Load) Argument(k *KeyRows) []byte {
	count := 0
	for size := 0; count < min(len(k.rows), maxCallRows) && size < fullCallBytes; count++ {
		size += len(k.rows[count].GetArgument())
	}
	return wire.Encode(&pb.ImportRows{
		Import: l.id, Operation: l.request.GetOperation(), Overwrite: l.request.GetOverwrite(), KeepGoing: l.request.GetKeepGoing(),
		Rows: k.rows[:count],
	})
}

// Take takes the result of that call. It returns what the key's next row waits for, if it does.
func (l *Load) Take(k *KeyRows, encoded []byte) (held string, _ error) {
	var result pb.ImportResult
	if result.UnmarshalVT(encoded) != nil || len(result.GetOutcomes()) > len(k.rows) {
		return "", wire.ErrMalformed
	}
	causes, rows := result.GetCauses(), k.rows
	k.rows = rows[len(result.GetOutcomes()):]
	for i, outcome := range result.GetOutcomes() {
		row := rows[i]
		if outcome != pb.ImportResult_OUTCOME_FAILED {
			l.count(row, outcome)
			continue
		}
		if len(causes) == 0 {
			return "", wire.ErrMalformed
		}
		l.response.Failed = append(l.response.Failed, &sharddpb.ImportResponse_Fault{Line: row.GetLine(), Cause: causes[0]})
		causes = causes[1:]
		for len(k.rows) > 0 && (k.Line() == row.GetLine() || !l.request.GetKeepGoing()) {
			k.rows = k.rows[1:] // The line's other pieces go with it, and the key's later lines unless it is to go on.
		}
	}
	return result.GetHeld(), nil
}

func (l *Load) count(row *pb.ImportRows_Row, outcome pb.ImportResult_Outcome) {
	switch r := &l.response; {
	case row.GetMore():
	case outcome == pb.ImportResult_OUTCOME_LOADED:
		r.Loaded++
	case outcome == pb.ImportResult_OUTCOME_SKIPPED:
		r.Skipped++
	case outcome == pb.ImportResult_OUTCOME_EXISTS:
		r.Existing++
		r.FirstExisting = min(cmp.Or(r.FirstExisting, row.GetLine()), row.GetLine())
	}
}

// Response says what became of the lines.
func (l *Load) Response() *sharddpb.ImportResponse {
	slices.SortFunc(l.response.Failed, func(a, b *sharddpb.ImportResponse_Fault) int { return cmp.Compare(a.GetLine(), b.GetLine()) })
	return &l.response
}
